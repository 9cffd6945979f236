croft_tool_folder(profile USES croft_tool_session)

# The assembler puts the page's files into the command.
set(page ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(html.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${page}" OBJECT_DEPENDS "${page}/page.html;${page}/page.js")
