if(NOT TARGET croft-collect)
  return()
endif()

add_test(NAME software_quick COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --quick
  --on croft,background,collect,collect-only --build ${PROJECT_BINARY_DIR})
croft_test(software_runner SOURCES runner_test.c LIBRARIES test_shell)
add_dependencies(software_runner croft_shared gc croft-collect)

# The runner compiles these itself. The target tells clang-tidy how to.
add_library(software_helpers OBJECT EXCLUDE_FROM_ALL launch.c witness.c)
