# Defines the targets that other projects link, the same for find_package and for FetchContent.
#
#   croft::croft            the allocator as a shared library; replaces malloc
#   croft::static           the same as an archive
#   croft::prefixed         a shared library with only the croft_ functions; leaves malloc alone
#   croft::prefixed_static  the same as an archive
#   croft::gc               the collector, libgc.so.1
#   croft::gc_static        the same as an archive
#   croft::cord             cords on the collector, libcord.so.1
#   croft::cord_static      the same as an archive
#
# They stand on library targets whose names start with STEM, or for the collector's with GC_STEM.
function(croft_define_targets stem gc_stem include gc_include)
  set(collected gc gc_static cord cord_static)
  foreach(name croft static prefixed prefixed_static ${collected})
    add_library(croft::${name} INTERFACE IMPORTED ${ARGN})
    set_property(TARGET croft::${name} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${include}")
  endforeach()

  # A program may allocate only through other libraries. The linker must keep Croft all the same.
  target_link_libraries(croft::croft INTERFACE
    -Wl,--push-state,--no-as-needed ${stem}shared -Wl,--pop-state)
  target_link_options(croft::static INTERFACE LINKER:--undefined=croft_malloc)

  target_link_libraries(croft::prefixed INTERFACE ${stem}prefixed)
  foreach(name static prefixed_static)
    target_link_libraries(croft::${name} INTERFACE ${stem}${name} -pthread ${CMAKE_DL_LIBS})
  endforeach()

  foreach(name IN LISTS collected)
    target_include_directories(croft::${name} INTERFACE "${gc_include}")
    target_link_libraries(croft::${name} INTERFACE ${gc_stem}${name})
  endforeach()
  target_link_libraries(croft::gc_static INTERFACE -pthread ${CMAKE_DL_LIBS})
  target_link_libraries(croft::cord INTERFACE croft::gc)
  target_link_libraries(croft::cord_static INTERFACE croft::gc_static)
endfunction()
