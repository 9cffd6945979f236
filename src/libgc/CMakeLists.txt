# libgc.so.1 and libgc.a: libgc's ABI on Croft's collector. They live in a folder of their own, so
# that only the programs that are pointed at it get them.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})

file(GLOB sources CONFIGURE_DEPENDS *.c extras/*.c)
add_library(gc_objects OBJECT ${sources})
target_link_libraries(gc_objects PUBLIC croft_gc)

add_library(gc SHARED)
target_link_libraries(gc PRIVATE gc_objects)
target_include_directories(gc INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_options(gc PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gc PROPERTIES SOVERSION 1)

# The collector is one member of the archive, with its internal names made local so that they cannot
# clash with the program's. GC_dlopen is another, since glibc warns of dlopen in a static program.
set(whole ${CMAKE_CURRENT_BINARY_DIR}/collector.o)
set(objects $<TARGET_OBJECTS:gc_objects>)
add_custom_command(OUTPUT ${whole}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${whole} $<FILTER:${objects},EXCLUDE,/dlopen.c.o$>
          $<TARGET_FILE:croft_gc> $<TARGET_FILE:croft_recorder> $<TARGET_FILE:croft_stack>
          $<TARGET_FILE:croft_pages> $<TARGET_FILE:croft_os>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
  DEPENDS gc_objects ${objects} croft_gc croft_recorder croft_stack croft_pages croft_os
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(gc_static STATIC ${whole} $<FILTER:${objects},INCLUDE,/dlopen.c.o$>)
target_include_directories(gc_static INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(gc_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(gc_static PROPERTIES OUTPUT_NAME gc LINKER_LANGUAGE C)

# croft_gc_companion(NAME SOURCE...): libNAME.so.1 and libNAME.a, which stand on libgc.
function(croft_gc_companion name)
  add_library(${name}_objects OBJECT ${ARGN})
  target_include_directories(${name}_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name}_objects PRIVATE croft_strict)
  set_target_properties(${name}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

  add_library(${name} SHARED $<TARGET_OBJECTS:${name}_objects>)
  # Debian wants every shared library to name the C library.
  target_link_libraries(${name} PUBLIC gc PRIVATE -Wl,--push-state,--no-as-needed,-lc,--pop-state)
  set_target_properties(${name} PROPERTIES SOVERSION 1 BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN LIBRARY_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})

  add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_objects>)
  target_link_libraries(${name}_static PUBLIC gc_static)
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name}
    ARCHIVE_OUTPUT_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
endfunction()

if(CMAKE_CXX_COMPILER)
  croft_gc_companion(gctba cxx/bad_alloc.cc)
  croft_gc_companion(gccpp cxx/bad_alloc.cc cxx/global_new.cc)
endif()

add_subdirectory(prefix)
