# libcord: libgc's immutable strings.
file(GLOB sources CONFIGURE_DEPENDS *.c)
croft_gc_companion(cord ${sources})
target_link_libraries(cord_objects PRIVATE croft_embedded)
