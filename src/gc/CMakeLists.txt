# The collector. Each folder includes only from those before it, and those between two semicolons
# ignore each other: base; policy; heap; mark, weak, dirty; cycle; api.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(croft_gc STATIC ${sources})
target_link_libraries(croft_gc PUBLIC croft_pages croft_recorder croft_embedded)
target_compile_definitions(croft_gc PUBLIC GC_BUILD GC_THREADS GC_NO_THREAD_REDIRECTS)
