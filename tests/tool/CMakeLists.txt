if(NOT TARGET croft_tool)
  return()
endif()

# A program that says who serves it, linked in each way that matters to a preload.
foreach(name subject subject_fixed subject_own_malloc subject_with_rpath subject_private_gc)
  add_executable(${name} programs/subject.c)
endforeach()
target_compile_options(subject_fixed PRIVATE -fno-pic)
target_link_options(subject_fixed PRIVATE -no-pie)
target_sources(subject_own_malloc PRIVATE programs/faulty_malloc.c)

find_library(STOCK_LIBGC NAMES libgc.so.1 REQUIRED)
get_filename_component(stock_folder ${STOCK_LIBGC} DIRECTORY)
target_compile_definitions(subject_with_rpath PRIVATE USES_GC)
target_link_libraries(subject_with_rpath PRIVATE ${STOCK_LIBGC})
target_link_options(subject_with_rpath PRIVATE LINKER:--disable-new-dtags,-rpath,${stock_folder})

add_library(private_gc SHARED programs/private_gc.c)
target_compile_definitions(subject_private_gc PRIVATE USES_GC)
target_link_libraries(subject_private_gc PRIVATE private_gc)

add_executable(subject_server programs/server.c)

add_executable(subject_static programs/static.c)
target_link_options(subject_static PRIVATE -static)

add_library(faulty_malloc MODULE programs/faulty_malloc.c)
add_library(overrides_nothing MODULE programs/static.c)

foreach(name run compare server metric interrupt bench report overview page)
  croft_test(tool_${name} SOURCES ${name}.c results.c LIBRARIES test_shell PkgConfig::TOOL_LIBRARIES)
endforeach()
croft_test(tool_support SOURCES support.c LIBRARIES croft_tool_support)
croft_test(tool_statistics SOURCES statistics.c LIBRARIES croft_tool_measure)
