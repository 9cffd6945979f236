if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC OR NOT CROFT_TOOL)
  return()
endif()

find_library(JEMALLOC jemalloc)
if(NOT JEMALLOC)
  add_test(NAME jemalloc_calls COMMAND 
           sh -c "echo Skipping: it needs the Debian package libjemalloc-dev; exit 77")
  set_tests_properties(jemalloc_calls PROPERTIES SKIP_RETURN_CODE 77)
else()
  # One program, linked with jemalloc. Running it there too shows that the tests expect the truth.
  croft_test(jemalloc_calls SOURCES calls_test.c LIBRARIES ${JEMALLOC} ${CMAKE_DL_LIBS})
  add_test(NAME jemalloc_calls_on_croft
           COMMAND env LD_PRELOAD=$<TARGET_FILE:croft_shared> $<TARGET_FILE:jemalloc_calls> croft)
endif()

croft_test(jemalloc_redis SOURCES redis_test.c LIBRARIES test_shell)
add_dependencies(jemalloc_redis croft_shared)
