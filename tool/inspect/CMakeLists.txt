file(GLOB sources CONFIGURE_DEPENDS *.c profile/*.c)
target_sources(croft_tool PRIVATE ${sources})
# For the headers that describe what the preloaded libraries hand over.
target_include_directories(croft_tool PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(croft_tool PRIVATE ${IBERTY_LIBRARY} Threads::Threads)
add_dependencies(croft_tool croft-check croft-leaks croft-profile)

# The assembler puts the page's files into the command.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/profile)
set_source_files_properties(profile/html.c TARGET_DIRECTORY croft_tool PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${page}" OBJECT_DEPENDS "${page}/page.html;${page}/page.js")
