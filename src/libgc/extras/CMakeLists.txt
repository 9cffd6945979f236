# The C files here are part of libgc.so.1. The C++ ones make the two small libraries beside it.
if(NOT CMAKE_CXX_COMPILER)
  return()
endif()

add_library(gctba SHARED bad_alloc.cc)
add_library(gccpp SHARED bad_alloc.cc global_new.cc)
foreach(library gctba gccpp)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PUBLIC gc PRIVATE croft_strict)
  set_target_properties(${library} PROPERTIES
    SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR}
    BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH $ORIGIN)
endforeach()
