# The programs that `croft bench` and `croft replay` measure, the models of the classic
# allocators, and the stopwatch that goes with every measured run. None of them loads GLib.
# The command starts them, and includes nothing from here.
if(NOT TARGET croft_tool)
  return()
endif()
add_subdirectory(classic)
add_subdirectory(workloads)
add_subdirectory(player)
add_subdirectory(stopwatch)
