# For find_package(BDWgc): libgc's targets, on Croft's collector. They are BDWgc::gc, BDWgc::cord
# and, if Croft was built with a C++ compiler, BDWgc::gccpp and BDWgc::gctba. With
# BDWgc_USE_STATIC_LIBS they are the archives.
if(TARGET BDWgc::gc)
  return()
endif()

function(croft_import_bdwgc folder)
  set(kind SHARED)
  set(suffix .so.1)
  if(BDWgc_USE_STATIC_LIBS)
    set(kind STATIC)
    set(suffix .a)
  endif()
  foreach(name gc cord gccpp gctba)
    if(EXISTS "${folder}/lib${name}${suffix}")
      add_library(BDWgc::${name} ${kind} IMPORTED)
      set_property(TARGET BDWgc::${name} PROPERTY IMPORTED_LOCATION "${folder}/lib${name}${suffix}")
      if(NOT name STREQUAL "gc")
        target_link_libraries(BDWgc::${name} INTERFACE BDWgc::gc)
      endif()
    endif()
  endforeach()
  target_include_directories(BDWgc::gc INTERFACE "${folder}/include")
  target_link_libraries(BDWgc::gc INTERFACE -pthread ${CMAKE_DL_LIBS})
endfunction()

get_filename_component(BDWgc_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
croft_import_bdwgc("${BDWgc_PREFIX}")
