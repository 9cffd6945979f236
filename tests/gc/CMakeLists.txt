if(NOT TARGET gc)
  return()
endif()

add_library(gc_module MODULE module.c)

# gc_suites(PROGRAM FILE...): a program on the harness, and two CTest tests for each of its files:
# the modes that need write tracking, and the rest.
function(gc_suites program)
  add_executable(${program} harness.c groups.c ${ARGN})
  target_link_libraries(${program} PRIVATE gc ${CMOCKA} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_definitions(${program} PRIVATE MODULE_PATH="$<TARGET_FILE:gc_module>")
  target_link_options(${program} PRIVATE LINKER:-z,relro LINKER:-z,now)
  add_dependencies(${program} gc_module)
  foreach(file IN LISTS ARGN)
    get_filename_component(suite ${file} NAME_WE)
    foreach(sort untracked tracked)
      add_test(NAME gc_${suite}_${sort} COMMAND ${program} "${suite}/*" ${sort})
      set_tests_properties(gc_${suite}_${sort} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()
endfunction()

gc_suites(gc_test allocation.c debug.c exhaustion.c fast_path.c finalizers.c generations.c heap.c hooks.c
  kinds.c limits.c locks.c lost_tracking.c many_threads.c minors.c pages.c pinned.c roots.c sandbox.c shapes.c
  stacks.c threads.c)
target_sources(gc_test PRIVATE graph.c)

croft_test(gc_policy SOURCES policy.c LIBRARIES croft_gc)

# Two sizes of thread-local storage that would leave a fixed 256 KiB stack too little room.
foreach(kib 246 250)
  add_executable(gc_own_malloc_${kib} clients/own_malloc.c)
  target_compile_definitions(gc_own_malloc_${kib} PRIVATE STORAGE_KIB=${kib})
  target_link_libraries(gc_own_malloc_${kib} PRIVATE gc)
  add_test(NAME gc_own_malloc_${kib} COMMAND gc_own_malloc_${kib})
endforeach()

if(TARGET gccpp)
  gc_suites(gc_cpp_test cpp.cc)
  target_link_libraries(gc_cpp_test PRIVATE gccpp)
endif()

# The rest run this machine's programs.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

croft_test(gc_programs SOURCES programs.c LIBRARIES test_shell)
add_dependencies(gc_programs gc gccpp gctba)
# That test compiles these itself. The target tells clang-tidy how to.
add_library(gc_client_sources OBJECT EXCLUDE_FROM_ALL clients/leaky.c clients/macros.c)

if(NOT TARGET croft-collect)
  return()
endif()

add_executable(gc_careless clients/careless.c)
target_link_libraries(gc_careless PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
croft_test(gc_collect SOURCES collect.c LIBRARIES test_shell)
add_dependencies(gc_collect gc_careless croft-collect)
