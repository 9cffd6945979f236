file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(croft_tool PRIVATE ${sources})
# For the parser of CROFT_OPTIONS, without the flags of code that lives in other programs.
target_link_libraries(croft_tool PRIVATE $<TARGET_FILE:croft_os>)
add_dependencies(croft_tool croft_os)
target_include_directories(croft_tool PRIVATE ${PROJECT_SOURCE_DIR}/src)

# These two go with every measured run, so they are small and link libc alone.
add_executable(croft_stopwatch helpers/stopwatch.c helpers/descendants.c helpers/readings.c
  helpers/version.c run_stats.c)
add_library(croft_probe MODULE helpers/probe.c run_stats.c)
set_target_properties(croft_stopwatch PROPERTIES
  OUTPUT_NAME croft-stopwatch RUNTIME_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
set_target_properties(croft_probe PROPERTIES
  OUTPUT_NAME croft-probe C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
foreach(helper croft_stopwatch croft_probe)
  target_include_directories(${helper} PRIVATE ..)
  target_link_libraries(${helper} PRIVATE croft_strict ${CMAKE_DL_LIBS})
  add_dependencies(croft_tool ${helper})
endforeach()
