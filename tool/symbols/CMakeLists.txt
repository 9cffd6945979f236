croft_tool_folder(symbols USES croft_tool_process ${IBERTY_LIBRARY})
