# The unwinder is compared with glibc's backtrace.
include(CheckIncludeFile)
check_include_file(execinfo.h HAVE_EXECINFO_H)
if(NOT HAVE_EXECINFO_H)
  return()
endif()

# The programs under inspection are optimised and have no frame pointers, as users' programs are.
function(inspected_target name)
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer -w)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# The unwinder leaves out its own object's frames, so it needs an object to itself.
add_library(inspect_unwinder SHARED programs/unwinder.c)
target_link_libraries(inspect_unwinder PRIVATE croft_stack)
add_executable(inspect_frames programs/frames.c)
target_link_libraries(inspect_frames PRIVATE inspect_unwinder)
inspected_target(inspect_frames)
add_test(NAME unwinding_needs_no_frame_pointers
  COMMAND inspect_frames deep callback variable realigned huge thread coroutine)
add_test(NAME unwinding_leads_through_signal_handlers COMMAND inspect_frames signalled other_stack)
add_test(NAME unwinding_survives_a_wrong_table COMMAND inspect_frames wrong_table)

if(NOT TARGET croft_tool)
  return()
endif()

set(programs "")
foreach(source leaky.c annotated.c tidy.c server.c known.c sparse.c evasive.c changing.c collected.c misuse.cc
    objects.cc containers.cc)
  get_filename_component(name ${source} NAME_WE)
  add_executable(inspect_${name} programs/${source})
  list(APPEND programs inspect_${name})
endforeach()
add_executable(inspect_replaced programs/objects.cc)
target_compile_definitions(inspect_replaced PRIVATE REPLACE_OPERATORS)
add_executable(inspect_own_malloc programs/leaky.c)
target_link_libraries(inspect_own_malloc PRIVATE croft_static)
add_executable(inspect_changed programs/changing.c)
target_compile_definitions(inspect_changed PRIVATE SHIFTED)
target_link_libraries(inspect_collected PRIVATE gc)
add_library(inspect_collected_plugin MODULE programs/collected.c)
target_link_libraries(inspect_collected_plugin PRIVATE gc)
foreach(form shared prefixed prefixed_static)
  add_executable(inspect_${form} programs/native.c)
  target_link_libraries(inspect_${form} PRIVATE croft_${form})
  list(APPEND programs inspect_${form})
endforeach()
add_library(inspect_read_counter MODULE programs/read_counter.c)
foreach(name first second)
  add_library(inspect_${name} MODULE programs/plugin.c)
  target_compile_definitions(inspect_${name} PRIVATE NAME=${name}_plugin_allocates)
endforeach()
list(APPEND programs inspect_replaced inspect_own_malloc inspect_changed inspect_first
  inspect_second inspect_read_counter inspect_collected_plugin)
foreach(program IN LISTS programs)
  inspected_target(${program})
endforeach()
# Unoptimised, containers take the most frames.
target_compile_options(inspect_containers PRIVATE -O0)

foreach(name leaks check profile coverage collected page)
  croft_test(inspect_${name}_test SOURCES ${name}_test.c
    LIBRARIES test_shell PkgConfig::TOOL_LIBRARIES)
  add_dependencies(inspect_${name}_test croft_tool croft-collect ${programs})
endforeach()

croft_test(inspect_names_test SOURCES names_test.c LIBRARIES test_shell croft_tool_symbols)
add_dependencies(inspect_names_test croft_tool croft_shared)
