# Reading and writing traces, which the tests and the fuzzer also build on.
file(GLOB formats CONFIGURE_DEPENDS *.c text/*.c)
add_library(croft_trace STATIC ${formats})
target_link_libraries(croft_trace PUBLIC croft_tool_support PkgConfig::TOOL_LIBRARIES)

target_sources(croft_tool PRIVATE info/print.c info/summary.c record/recording.c record/shadow.c
  record/ring_reader.c replay/writer.c)
target_include_directories(croft_tool PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(croft_tool PRIVATE croft_trace)
add_dependencies(croft_tool croft-record)
