# lib/croft/croft-player, which `croft replay` runs on each allocator.
add_executable(croft_player player.c heap.c)
target_link_libraries(croft_player PRIVATE croft_child croft_classic croft_os)
set_target_properties(croft_player PROPERTIES
  OUTPUT_NAME croft-player RUNTIME_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
add_dependencies(croft_tool croft_player)
