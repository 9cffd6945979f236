# The workload programs read the catalogue too.
add_library(croft_catalogue STATIC catalogue.c draw.c lookup.c)
target_link_libraries(croft_catalogue PUBLIC croft_tool_support)

target_sources(croft_tool PRIVATE trials.c)
target_link_libraries(croft_tool PRIVATE croft_catalogue)
