croft_tool_folder(bench USES croft_tool_measure)

# The workload programs read the catalogue too. They must not load GLib, which allocates.
add_library(croft_catalogue STATIC catalogue.c lookup.c ../support/format.c ../support/parse.c)
target_include_directories(croft_catalogue PUBLIC ..)
target_link_libraries(croft_catalogue PUBLIC croft_strict m)
