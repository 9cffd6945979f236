find_library(CMOCKA cmocka REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_definitions(_GNU_SOURCE)
# Without -fno-builtin the compiler deletes the allocations under test.
add_compile_options(-O1 -fno-builtin)
include_directories(. ${PROJECT_SOURCE_DIR}/include)

# croft_test(NAME SOURCES file... [LIBRARIES target...]): a cmocka program that CTest runs.
function(croft_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  if(CROFT_TEST_STATIC) # for scripts/platforms
    list(TRANSFORM test_LIBRARIES REPLACE ^croft_shared$ croft_static)
    list(TRANSFORM test_LIBRARIES REPLACE ^croft_prefixed$ croft_prefixed_static)
    list(APPEND test_LIBRARIES -static)
  endif()
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} ${CMOCKA} Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(CROFT_TEST_STATIC) # The collector exists only as a shared library.
  list(FILTER suites EXCLUDE REGEX /tests/gc/)
endif()
if(NOT CROFT_TOOL)
  list(FILTER suites EXCLUDE REGEX /tests/inspect/)
endif()
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
