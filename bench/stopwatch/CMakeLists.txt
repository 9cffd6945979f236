# These two go with every measured run, so they are small and link libc alone.
set(tool ${PROJECT_SOURCE_DIR}/tool)
add_executable(croft_stopwatch stopwatch.c ${tool}/process/descendants.c readings.c
  version.c ${tool}/measure/run_stats.c)
add_library(croft_probe MODULE probe.c ${tool}/measure/run_stats.c)
set_target_properties(croft_stopwatch PROPERTIES
  OUTPUT_NAME croft-stopwatch RUNTIME_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
set_target_properties(croft_probe PROPERTIES
  OUTPUT_NAME croft-probe C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
foreach(helper croft_stopwatch croft_probe)
  target_include_directories(${helper} PRIVATE .. ${tool})
  target_link_libraries(${helper} PRIVATE croft_strict ${CMAKE_DL_LIBS})
  add_dependencies(croft_tool ${helper})
endforeach()
