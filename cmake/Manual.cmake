# The command's manual pages, which are made from its --help so that the two cannot disagree.

set(manual ${PROJECT_BINARY_DIR}/share/man/man1)
set(sources ${PROJECT_SOURCE_DIR}/docs/man)
add_custom_command(OUTPUT ${manual}/croft.1
  COMMAND sh ${sources}/make-pages $<TARGET_FILE:croft_tool> ${manual}
  DEPENDS croft_tool ${sources}/make-pages ${sources}/page.awk ${sources}/croft.1.end
  VERBATIM)
add_custom_target(croft_manual ALL DEPENDS ${manual}/croft.1)
install(DIRECTORY ${manual} DESTINATION share/man)
