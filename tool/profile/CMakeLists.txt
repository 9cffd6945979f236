croft_tool_folder(profile USES croft_tool_session)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c)
add_custom_command(OUTPUT ${generated}.c ${generated}.h DEPENDS pprof.proto
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} pprof.proto)
target_sources(croft_tool_profile PRIVATE ${generated}.c)
target_include_directories(croft_tool_profile SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${generated}.c PROPERTIES COMPILE_OPTIONS -w)

# The assembler puts the page's files into the command.
file(GLOB page_files page/*)
set_source_files_properties(html.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/page" OBJECT_DEPENDS "${page_files}")
