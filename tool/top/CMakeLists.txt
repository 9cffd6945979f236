croft_tool_folder(top USES croft_tool_symbols)
