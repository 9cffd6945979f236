file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "observe/walk\\.c$") # Only the command has it.

# The second is for code that may be linked into a plug-in. The faster model of thread-local storage
# would put all of the plug-in's own in the little static room that dlopen has.
foreach(name croft_alloc croft_alloc_dynamic)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC croft_pages croft_recorder croft_embedded)
endforeach()
target_compile_definitions(croft_alloc_dynamic PUBLIC CROFT_DYNAMIC_TLS)
target_sources(croft_alloc_dynamic PRIVATE ../stack/unwind.c) # It has such storage too.

# The command surveys other processes with the library's own code.
add_library(croft_survey STATIC EXCLUDE_FROM_ALL observe/survey.c observe/walk.c)
target_link_libraries(croft_survey PRIVATE croft_embedded)
