croft_tool_folder(why USES croft_tool_profile)
# The guard's report has the words that the process printed.
target_link_libraries(croft_tool_why PRIVATE $<LINK_ONLY:croft_recorder>)
