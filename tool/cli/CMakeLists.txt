file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(croft_tool ${sources})
set_target_properties(croft_tool PROPERTIES OUTPUT_NAME croft)
# With every object, a name that two folders define is an error. From archives, one would win.
foreach(folder ${folders})
  target_sources(croft_tool PRIVATE $<TARGET_OBJECTS:croft_tool_${folder}>)
  target_link_libraries(croft_tool PRIVATE croft_tool_${folder})
endforeach()
add_dependencies(croft_tool croft-check croft-leaks croft-profile croft-record)
