if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC OR NOT TARGET croft_tool)
  return()
endif()

add_executable(recorded programs/recorded.c)
target_link_libraries(recorded PRIVATE croft_shared gc Threads::Threads)
add_executable(recorded_linked programs/recorded.c)
target_link_libraries(recorded_linked PRIVATE croft_static gc_static Threads::Threads)
add_executable(guarded programs/guarded.c)
target_link_libraries(guarded PRIVATE croft_shared Threads::Threads)
add_executable(recorded_kills programs/kills.c)
target_link_libraries(recorded_kills PRIVATE croft_shared croft_tool_why)
foreach(name recorded recorded_linked guarded recorded_kills)
  target_compile_options(${name} PRIVATE -g -fno-optimize-sibling-calls)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed LINKER:--build-id)
endforeach()

foreach(name file why guard)
  croft_test(recorder_${name} SOURCES ${name}_test.c LIBRARIES test_shell PkgConfig::TOOL_LIBRARIES)
  add_dependencies(recorder_${name} croft_tool recorded recorded_linked guarded recorded_kills)
endforeach()
croft_test(recorder_course SOURCES course_test.c LIBRARIES croft_tool_why)

# The reader's own files are compiled again, with the sanitizers.
file(GLOB reader CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tool/why/*.c)
croft_test(recorder_fuzz SOURCES fuzz_test.c ${reader} LIBRARIES test_shell croft_tool_why)
target_compile_options(recorder_fuzz PRIVATE
  -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_link_options(recorder_fuzz PRIVATE -fsanitize=address,undefined)
