# bench/workloads defines the catalogue, beside the programs that it lists.
croft_tool_folder(bench USES croft_tool_measure croft_catalogue)
