# The examples of docs/api.md. Each is built and run as a test.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

function(croft_example source expected)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE croft_prefixed_static croft_strict)
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

croft_example(buffer.c "100000 bytes in a block of [0-9]+\n")
croft_example(request_heap.c "refused after 1024 blocks; the walk saw 1024\n")
if(CMAKE_CXX_COMPILER)
  croft_example(containers.cc "3 primes, 1000 names, 1000 squares\n")
endif()

# The patient of docs/growing.md. tests/live follows that page.
add_executable(leaky_server leaky_server.c)
target_link_libraries(leaky_server PRIVATE croft_strict)
target_link_libraries(leaky_server PRIVATE Threads::Threads)
