if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC OR NOT CROFT_TOOL)
  return()
endif()

# peer_test(NAME SOURCE LIBRARY PACKAGE): one program, linked with the real library, that is run
# there and on Croft.
function(peer_test name source library package)
  string(TOUPPER ${name} variable)
  find_library(${variable} ${library})
  if(NOT ${variable})
    add_test(NAME ${name}_calls
             COMMAND sh -c "echo Skipping: it needs the Debian package ${package}; exit 77")
    set_tests_properties(${name}_calls PROPERTIES SKIP_RETURN_CODE 77)
    return()
  endif()
  croft_test(${name}_calls SOURCES ${source} LIBRARIES ${${variable}} ${CMAKE_DL_LIBS})
  add_test(NAME ${name}_calls_on_croft
           COMMAND env LD_PRELOAD=$<TARGET_FILE:croft_shared> $<TARGET_FILE:${name}_calls> croft)
endfunction()

peer_test(jemalloc jemalloc_test.c jemalloc libjemalloc-dev)
peer_test(mimalloc mimalloc_test.c mimalloc libmimalloc-dev)
peer_test(tcmalloc tcmalloc_test.cc tcmalloc_minimal libgoogle-perftools-dev)

if(MIMALLOC AND TCMALLOC)
  croft_test(peers_coverage SOURCES coverage_test.c LIBRARIES test_shell)
  target_compile_definitions(peers_coverage PRIVATE MIMALLOC="${MIMALLOC}" TCMALLOC="${TCMALLOC}")
  add_dependencies(peers_coverage mimalloc_calls tcmalloc_calls croft_shared)
endif()

croft_test(jemalloc_redis SOURCES redis_test.c LIBRARIES test_shell)
add_dependencies(jemalloc_redis croft_shared)

# Not a test: compare-interfaces builds and runs it.
add_executable(peers_interfaces EXCLUDE_FROM_ALL interfaces.c)
target_link_libraries(peers_interfaces PRIVATE ${CMAKE_DL_LIBS})
