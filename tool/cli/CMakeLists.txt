file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(croft_tool ${sources})
set_target_properties(croft_tool PROPERTIES OUTPUT_NAME croft)
target_link_libraries(croft_tool PRIVATE
  croft_tool_bench croft_tool_report
  croft_tool_leaks croft_tool_profile croft_tool_top croft_tool_trace)
add_dependencies(croft_tool croft-check croft-leaks croft-profile croft-record)
