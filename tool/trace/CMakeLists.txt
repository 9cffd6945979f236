croft_tool_folder(trace USES croft_tool_session SOURCES */*.c)
