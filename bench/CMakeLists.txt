# What `croft bench` runs: the workloads, and the models of the classic allocators.
# They use tool/support and nothing else of the command's.
if(NOT TARGET croft_tool)
  return()
endif()
add_subdirectory(classic)
add_subdirectory(workloads)
