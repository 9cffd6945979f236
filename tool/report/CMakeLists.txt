croft_tool_folder(report USES croft_tool_measure)

# The page's style sheet, as a C string for html.c.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(READ style.css style)
string(REPLACE "\n" "\\n\"\n\"" style "${style}")
file(GENERATE OUTPUT style.inc CONTENT "\"${style}\"\n")
target_include_directories(croft_tool_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
