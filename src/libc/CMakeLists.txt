add_library(croft_native OBJECT native.c)
add_library(croft_blocks OBJECT blocks.c)
file(GLOB jemalloc CONFIGURE_DEPENDS jemalloc*.c)
add_library(croft_replacement OBJECT malloc.c control.c next.c new.c ${jemalloc})
target_link_libraries(croft_native PRIVATE croft_alloc)
target_link_libraries(croft_blocks PRIVATE croft_alloc)
target_link_libraries(croft_replacement PRIVATE croft_alloc)
target_compile_options(croft_replacement PRIVATE -fno-builtin)

# croft_allocator(SHARED STATIC FILE EXTRA OBJECTS...): libFILE.so and libFILE.a from these entry
# points. The source file EXTRA goes into the archive alone.
function(croft_allocator shared static file extra)
  foreach(objects IN LISTS ARGN)
    list(APPEND entries $<TARGET_OBJECTS:${objects}>)
  endforeach()

  add_library(${shared} SHARED ${entries})
  target_link_libraries(${shared} PRIVATE croft_alloc)
  set_target_properties(${shared} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

  add_library(${static}_extra OBJECT ${extra})
  target_link_libraries(${static}_extra PRIVATE croft_alloc)
  list(APPEND entries $<TARGET_OBJECTS:${static}_extra>)

  # The archive holds one object, so that a program gets all entry points or none, and its
  # internal names are made local, so that they cannot clash with the program's.
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/${file}.o)
  add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${whole} ${entries}
            $<TARGET_FILE:croft_alloc> $<TARGET_FILE:croft_pages> $<TARGET_FILE:croft_os>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS ${ARGN} ${static}_extra ${entries} croft_alloc croft_pages croft_os
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${static} STATIC ${whole})
  target_link_libraries(${static} INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

  foreach(library ${shared} ${static})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ${file} LINKER_LANGUAGE C
                          ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  endforeach()
endfunction()

croft_allocator(croft_shared croft_static croft early.c croft_native croft_blocks croft_replacement)

option(CROFT_ANNOTATE "Make libcroft-prefixed tell Valgrind and AddressSanitizer about its blocks" OFF)
add_library(croft_annotated_blocks OBJECT EXCLUDE_FROM_ALL annotated.c)
target_link_libraries(croft_annotated_blocks PRIVATE croft_alloc)
set(blocks croft_blocks)
if(CROFT_ANNOTATE)
  set(blocks croft_annotated_blocks)
endif()
croft_allocator(croft_prefixed croft_prefixed_static croft-prefixed unload.c croft_native ${blocks})

# Fork handlers registered first prepare last, after those of libraries that may wait for a thread
# that is allocating.
target_link_options(croft_shared PRIVATE LINKER:-z,initfirst)
