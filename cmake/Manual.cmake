# The command writes its own manual pages, from the tables that also give its --help.

set(manual ${PROJECT_BINARY_DIR}/share/man/man1)
file(MAKE_DIRECTORY ${manual})
add_custom_command(OUTPUT ${manual}/croft.1 COMMAND croft_tool __manual ${manual}
  DEPENDS croft_tool VERBATIM)
add_custom_target(croft_manual ALL DEPENDS ${manual}/croft.1)
install(DIRECTORY ${manual} DESTINATION share/man)
