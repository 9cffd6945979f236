# Defines the targets that other projects link, the same for find_package and for FetchContent.
#
#   croft::croft            the allocator as a shared library; replaces malloc
#   croft::static           the same as an archive
#   croft::prefixed         a shared library with only the croft_ functions; leaves malloc alone
#   croft::prefixed_static  the same as an archive
#   croft::gc               the collector, libgc.so.1
#
# The allocator's stand on library targets whose names start with STEM, and the collector's on GC.
function(croft_define_targets stem gc include gc_include)
  foreach(name croft static prefixed prefixed_static gc)
    add_library(croft::${name} INTERFACE IMPORTED ${ARGN})
    set_property(TARGET croft::${name} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${include}")
  endforeach()
  set_property(TARGET croft::gc APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${gc_include}")

  # A program may allocate only through other libraries. The linker must keep Croft all the same.
  target_link_libraries(croft::croft INTERFACE
    -Wl,--push-state,--no-as-needed ${stem}shared -Wl,--pop-state)
  target_link_options(croft::static INTERFACE LINKER:--undefined=croft_malloc)

  target_link_libraries(croft::prefixed INTERFACE ${stem}prefixed)
  foreach(name static prefixed_static)
    target_link_libraries(croft::${name} INTERFACE ${stem}${name} -pthread ${CMAKE_DL_LIBS})
  endforeach()
  target_link_libraries(croft::gc INTERFACE ${gc})
endfunction()
