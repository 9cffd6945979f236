# The allocation functions of C, C++ and other allocators, for a library that defines entry/hooks.h.
add_library(croft_entry OBJECT
  entry/backend.c entry/functions.c entry/heaps.c entry/next.c entry/operators.c)
target_link_libraries(croft_entry PUBLIC croft_os)
target_sources(croft_entry INTERFACE
  $<TARGET_OBJECTS:croft_loader_wrappers> $<TARGET_OBJECTS:croft_peers>)

# What every inspector has: Croft's own allocation functions, and the link to the command.
add_library(croft_inspector OBJECT capture.c channel.c entry/native.c exec.c lifecycle.c)
target_link_libraries(croft_inspector PUBLIC croft_stack)

# croft_inspector(NAME SOURCE...): lib/croft/libcroft-NAME.so, which the command preloads.
function(croft_inspector name)
  add_library(croft-${name} MODULE ${ARGN})
  target_link_libraries(croft-${name} PRIVATE croft_entry croft_inspector)
  target_link_options(croft-${name} PRIVATE LINKER:-z,defs)
  set_target_properties(croft-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
endfunction()

croft_inspector(check check.c heap.c sparse.c)
croft_inspector(leaks leaks.c heap.c sparse.c)
croft_inspector(profile profile/census.c profile/choice.c profile/collected.c
  profile/heap_profile.c profile/hooks.c profile/libgc.c profile/mappings.c)
croft_inspector(record record/hooks.c record/ring_writer.c)

add_subdirectory(collect)
