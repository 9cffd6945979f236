# The allocation functions of C and C++, for a library that defines the hooks in entry/hooks.h.
add_library(croft_entry OBJECT entry/functions.c entry/operators.c entry/next.c)
target_link_libraries(croft_entry PUBLIC croft_os)

# croft_inspector(NAME SOURCE...): lib/croft/libcroft-NAME.so, which the command preloads.
function(croft_inspector name)
  add_library(croft-${name} MODULE ${ARGN})
  target_link_libraries(croft-${name} PRIVATE croft_entry)
  target_link_options(croft-${name} PRIVATE LINKER:-z,defs)
  set_target_properties(croft-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
endfunction()

add_library(croft_inspect STATIC capture.c channel.c heap.c)
target_link_libraries(croft_inspect PUBLIC croft_stack)
foreach(name check leaks profile)
  croft_inspector(${name} ${name}.c)
  target_link_libraries(croft-${name} PRIVATE croft_inspect)
endforeach()

add_subdirectory(collect)
add_subdirectory(record)
