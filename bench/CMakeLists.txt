# The programs that `croft bench` and `croft replay` measure, and the models of the classic
# allocators. The command starts them, and includes nothing from here.
if(NOT TARGET croft_tool)
  return()
endif()
add_subdirectory(classic)
add_subdirectory(workloads)
add_subdirectory(player)
