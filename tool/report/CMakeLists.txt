file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(croft_tool PRIVATE ${sources})

# The page's style sheet, as a C string for html.c.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(READ style.css style)
string(REPLACE "\n" "\\n\"\n\"" style "${style}")
file(GENERATE OUTPUT style.inc CONTENT "\"${style}\"\n")
target_include_directories(croft_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
