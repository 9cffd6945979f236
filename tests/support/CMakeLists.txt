add_library(test_shell STATIC shell.c)
target_compile_definitions(test_shell PRIVATE
  BUILD_FOLDER="${PROJECT_BINARY_DIR}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_shell PUBLIC ${CMOCKA})

if(NOT CMAKE_CROSSCOMPILING AND NOT CROFT_TEST_STATIC AND CROFT_TOOL)
  croft_test(skipped_test SOURCES skipped_test.c LIBRARIES test_shell)
endif()
