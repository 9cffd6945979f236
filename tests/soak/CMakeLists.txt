# The programs that scripts/soak runs. One short round of them is a test.
if(CMAKE_CROSSCOMPILING OR NOT TARGET gc)
  return()
endif()

add_executable(soak_allocator soak.c allocator.c)
target_link_libraries(soak_allocator PRIVATE croft_shared Threads::Threads)
add_executable(soak_collector soak.c collector.c)
target_link_libraries(soak_collector PRIVATE gc Threads::Threads)
add_custom_target(soak_programs DEPENDS soak_allocator soak_collector gc_random)

add_test(NAME soak COMMAND ${PROJECT_SOURCE_DIR}/scripts/soak ${PROJECT_BINARY_DIR} 0 1)
set_tests_properties(soak PROPERTIES TIMEOUT 300)
