# croft_os has the parser of CROFT_OPTIONS. Its file comes without the flags of code that lives in
# other programs.
croft_tool_folder(measure USES croft_tool_symbols $<TARGET_FILE:croft_os>)
add_dependencies(croft_tool_measure croft_os)
