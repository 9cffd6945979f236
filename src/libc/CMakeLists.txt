set(blocks blocks.c)
option(CROFT_ANNOTATE "Make libcroft-prefixed tell Valgrind and AddressSanitizer about its blocks" OFF)
if(CROFT_ANNOTATE)
  set(blocks annotated.c)
endif()
file(GLOB mallctl CONFIGURE_DEPENDS mallctl/*.c)
file(GLOB peers CONFIGURE_DEPENDS peers/*.c)

# croft_entries(NAME CORE SOURCE...): entry points, compiled for that build of the allocator.
function(croft_entries name core)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PRIVATE ${core})
endfunction()

croft_entries(croft_native croft_alloc native.c)
croft_entries(croft_blocks croft_alloc blocks.c)
croft_entries(croft_annotated_blocks croft_alloc annotated.c)
croft_entries(croft_prefixed_blocks croft_alloc ${blocks})
croft_entries(croft_replacement croft_alloc malloc.c control.c tunables.c next.c new.c backend.c
              ${mallctl})
croft_entries(croft_peers croft_os ${peers})
croft_entries(croft_shared_only croft_alloc shared.c)
croft_entries(croft_early croft_alloc early.c)
croft_entries(croft_plug_in croft_alloc_dynamic native.c ${blocks} unload.c)
target_compile_options(croft_replacement PRIVATE -fno-builtin)

function(croft_shared_library name file)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE ${ARGN} croft_alloc)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} LINKER_LANGUAGE C
                        VERSION ${PROJECT_VERSION} SOVERSION 0)
endfunction()

# An archive holds one object, so that a program gets all entry points or none, and its internal
# names are made local, so that they cannot clash with the program's.
function(croft_archive name file core)
  foreach(objects IN LISTS ARGN)
    list(APPEND inputs $<TARGET_OBJECTS:${objects}>)
  endforeach()
  set(layers ${core} croft_recorder croft_stack croft_pages croft_os)
  foreach(layer IN LISTS layers)
    list(APPEND inputs $<TARGET_FILE:${layer}>)
  endforeach()
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/${file}.o)
  add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${whole} ${inputs}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS ${ARGN} ${layers} ${inputs}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} STATIC ${whole})
  target_link_libraries(${name} INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} LINKER_LANGUAGE C
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

croft_shared_library(croft_shared croft croft_native croft_blocks croft_replacement
                     croft_peers croft_shared_only croft_credentials_wrappers croft_loader_wrappers)
croft_archive(croft_static croft croft_alloc croft_native croft_blocks croft_replacement
              croft_peers croft_early)
croft_shared_library(croft_prefixed croft-prefixed croft_native croft_prefixed_blocks)
croft_archive(croft_prefixed_static croft-prefixed croft_alloc_dynamic croft_plug_in)

# Fork handlers registered first prepare last, after those of libraries that may wait for a thread
# that is allocating.
target_link_options(croft_shared PRIVATE LINKER:-z,initfirst)
