croft_tool_folder(process USES croft_tool_support croft_survey Threads::Threads)
