# Each NAME.c that defines NAME_command is a subcommand; main.c learns their names from commands.inc.
file(GLOB sources CONFIGURE_DEPENDS *.c)
set(table "")
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  if(NOT name STREQUAL main)
    string(APPEND table "COMMAND(${name})\n")
  endif()
endforeach()
file(GENERATE OUTPUT commands.inc CONTENT "${table}")

add_executable(croft_tool ${sources})
set_target_properties(croft_tool PROPERTIES OUTPUT_NAME croft)
target_include_directories(croft_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(croft_tool PRIVATE
  croft_tool_bench croft_tool_leaks croft_tool_profile croft_tool_top croft_tool_trace)
add_dependencies(croft_tool croft-check croft-leaks croft-profile croft-record)
