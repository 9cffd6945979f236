croft_tool_folder(bench USES croft_tool_report)

# The workload programs read the catalogue too.
add_library(croft_catalogue STATIC catalogue.c draw.c lookup.c
  ../support/format.c ../support/memory.c ../support/message.c ../support/options.c
  ../support/words.c)
target_include_directories(croft_catalogue PUBLIC ..)
target_link_libraries(croft_catalogue PUBLIC croft_strict m)
