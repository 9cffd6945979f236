# croft_os has the parser of CROFT_OPTIONS. Its file comes without the flags of code that lives in
# other programs.
croft_tool_folder(measure USES croft_tool_symbols $<TARGET_FILE:croft_os>)
add_dependencies(croft_tool_measure croft_os)

# These two go with every measured run, so they are small and link libc alone.
add_executable(croft_stopwatch helpers/stopwatch.c ../process/descendants.c helpers/readings.c
  helpers/version.c run_stats.c)
add_library(croft_probe MODULE helpers/probe.c run_stats.c)
set_target_properties(croft_stopwatch PROPERTIES
  OUTPUT_NAME croft-stopwatch RUNTIME_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
set_target_properties(croft_probe PROPERTIES
  OUTPUT_NAME croft-probe C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
foreach(helper croft_stopwatch croft_probe)
  target_include_directories(${helper} PRIVATE ..)
  target_link_libraries(${helper} PRIVATE croft_strict ${CMAKE_DL_LIBS})
  add_dependencies(croft_tool_measure ${helper})
endforeach()
