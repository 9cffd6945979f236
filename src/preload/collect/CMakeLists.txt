# malloc on the collector. It holds a whole libgc.so.1 and answers to that name, so that a program
# which needs one gets no second.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(croft-collect MODULE ${sources})
target_link_libraries(croft-collect PRIVATE gc_objects croft_entry)
# The wraps catch the collector's own calls: see own_memory.c, system_calls.c and threads.c.
target_link_options(croft-collect PRIVATE LINKER:-z,defs LINKER:-Bsymbolic-functions
  LINKER:-soname,libgc.so.1
  LINKER:--wrap=mmap,--wrap=mremap,--wrap=munmap,--wrap=pthread_create,--wrap=syscall)
set_target_properties(croft-collect PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
