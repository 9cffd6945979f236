if(NOT TARGET gc OR CROFT_TEST_STATIC)
  return()
endif()

set(harness ../gc/harness.c ../gc/groups.c)
set(random_client random/client.c random/hideouts.c random/hooks.c random/nodes.c)

add_executable(gc_random ${harness} ${random_client})
target_link_libraries(gc_random PRIVATE gc ${CMOCKA} Threads::Threads)
add_test(NAME gc_random COMMAND gc_random)
set_tests_properties(gc_random PROPERTIES TIMEOUT 300)
