if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC OR NOT CMAKE_CXX_COMPILER)
  return()
endif()

# `make platforms` tries the other ways of building.
add_test(NAME built_as_subproject
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try-build subproject ${CMAKE_CURRENT_BINARY_DIR}/subproject)
set_tests_properties(built_as_subproject PROPERTIES TIMEOUT 900)

# That test compiles these itself. The target tells clang-tidy how to.
add_library(platform_clients OBJECT EXCLUDE_FROM_ALL
  client/collected.c client/leaky.c client/namesakes.c client/operators.cc)
