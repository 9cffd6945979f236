# libgc.so.1: libgc's ABI on Croft's collector. It lives in a folder of its own, so that only the
# programs that are pointed at it get it.
file(GLOB sources CONFIGURE_DEPENDS *.c extras/*.c)
add_library(gc_objects OBJECT ${sources})
target_link_libraries(gc_objects PUBLIC croft_gc)

add_library(gc SHARED)
target_link_libraries(gc PRIVATE gc_objects)
target_include_directories(gc INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_options(gc PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gc PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})

add_subdirectory(extras)
