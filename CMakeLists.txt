cmake_minimum_required(VERSION 3.18)
project(croft VERSION 0.3.0 DESCRIPTION "A memory manager for Linux" LANGUAGES C)

include(cmake/Settings.cmake)

# Each folder uses only those before it.
set(folders src/os src/pages src/stack src/recorder src/alloc src/gc src/libc src/libgc src/cord)
if(CROFT_TOOL)
  list(APPEND folders src/preload tool bench)
endif()
if(CROFT_TESTS)
  enable_testing()
  list(APPEND folders tests examples)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)
