if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC OR NOT TARGET croft_tool)
  return()
endif()

foreach(name live_subject live_subject_linked live_subject_static)
  add_executable(${name} programs/subject.c)
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endforeach()
target_link_libraries(live_subject_linked PRIVATE croft_static)
target_link_libraries(live_subject_static PRIVATE croft_static -static -s)
add_executable(live_collected programs/collected.c)
target_link_libraries(live_collected PRIVATE gc)

# The tests look into their subjects with the command's own code.
add_library(live_support STATIC subject.c)
target_link_libraries(live_support PUBLIC test_shell PkgConfig::TOOL_LIBRARIES)
target_link_libraries(live_support PRIVATE croft_tool_symbols)
target_include_directories(live_support PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tool)
add_dependencies(live_support croft_tool croft_shared
                 live_subject live_subject_linked live_subject_static live_collected)

foreach(name top profile leaks errors walk_through)
  croft_test(live_${name} SOURCES ${name}_test.c LIBRARIES live_support)
endforeach()
add_dependencies(live_walk_through leaky_server)
