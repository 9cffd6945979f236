# libgc's ABI as a whole: the random client, cords, the newer calls, short pauses, and the archive.
if(NOT TARGET gc OR CROFT_TEST_STATIC)
  return()
endif()

set(random_client random/client.c random/hideouts.c random/hooks.c random/nodes.c)
# qemu-user cannot start a thread in the child of a threaded process. Zero leaves the choice open.
set_source_files_properties(random/client.c PROPERTIES
  COMPILE_DEFINITIONS CHILD_MARKERS=$<BOOL:${CMAKE_CROSSCOMPILING}>)

# libgc_test(NAME PATTERN SORTS SOURCE...): a program on the collector's harness, and a test of the
# cases in it that match for each sort of mode, tracked or untracked.
set(both tracked untracked)
function(libgc_test name pattern sorts)
  add_executable(${name} ../gc/harness.c ../gc/groups.c ${ARGN})
  target_link_libraries(${name} PRIVATE ${CMOCKA} Threads::Threads ${CMAKE_DL_LIBS})
  foreach(sort IN LISTS sorts)
    add_test(NAME ${name}_${sort} COMMAND ${name} ${pattern} ${sort})
    set_tests_properties(${name}_${sort} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

libgc_test(gc_random * "${both}" ${random_client})
target_link_libraries(gc_random PRIVATE gc)

libgc_test(gc_calls * "${both}" cords.c newer_calls.c short_pauses.c ../gc/graph.c)
target_link_libraries(gc_calls PRIVATE cord)

# Here the collector's own variables lie among the program's.
libgc_test(gc_archive */many_threads*/plain untracked ${random_client})
target_link_libraries(gc_archive PRIVATE gc_static)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The same again, with the collector compiled in under a sanitizer.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB collector CONFIGURE_DEPENDS
  ${src}/os/*.c ${src}/pages/*.c ${src}/stack/*.c ${src}/recorder/*.c
  ${src}/gc/*/*.c ${src}/libgc/*.c ${src}/libgc/extras/*.c)
list(REMOVE_ITEM collector ${src}/os/redirect.c) # only a library that defines malloc can link it
file(GLOB cords CONFIGURE_DEPENDS ${src}/cord/*.c)
libgc_test(gc_undefined * "${both}" ${random_client} cords.c newer_calls.c)
libgc_test(gc_thread * untracked parallel_marking.c)
foreach(sanitizer undefined thread)
  add_library(gc_${sanitizer}_library SHARED ${collector} ${cords})
  target_include_directories(gc_${sanitizer}_library PRIVATE ${src})
  target_compile_definitions(gc_${sanitizer}_library PRIVATE
    $<TARGET_PROPERTY:croft_gc,INTERFACE_COMPILE_DEFINITIONS>)
  target_compile_options(gc_${sanitizer}_library PRIVATE
    -fno-strict-aliasing -fvisibility=hidden -fsanitize=${sanitizer} -fno-sanitize-recover=all
    $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(gc_${sanitizer}_library PUBLIC -fsanitize=${sanitizer})
  target_link_libraries(gc_${sanitizer} PRIVATE gc_${sanitizer}_library)
endforeach()
target_compile_definitions(gc_thread_library PRIVATE CROFT_THREAD_SANITIZER)
set_tests_properties(gc_undefined_tracked gc_undefined_untracked
  PROPERTIES ENVIRONMENT CLIENT_STEPS=30000)
set_tests_properties(gc_thread_untracked PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
