if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu)
  add_compile_definitions(EMULATED)
endif()
# These tests misuse the allocator on purpose.
add_compile_options(-w)

croft_test(alloc_contract SOURCES contract_test.c LIBRARIES croft_shared)
croft_test(alloc_contract_archive SOURCES contract_test.c LIBRARIES croft_static)
croft_test(alloc_misuse SOURCES misuse_test.c LIBRARIES croft_shared)
croft_test(alloc_memory SOURCES memory_test.c LIBRARIES croft_shared)
croft_test(alloc_threads SOURCES threads_test.c LIBRARIES croft_shared)
# Threads that wait long for a processor lose their caches and change arenas, which it would count.
set_tests_properties(alloc_threads PROPERTIES RUN_SERIAL ON)
croft_test(alloc_heap SOURCES heap_test.c LIBRARIES croft_prefixed_static)
croft_test(alloc_model SOURCES model_test.c LIBRARIES croft_prefixed)
target_compile_definitions(alloc_model PRIVATE SLOWDOWN=1)

croft_test(alloc_size_class SOURCES size_class_test.c LIBRARIES croft_alloc)
croft_test(alloc_cache SOURCES cache_test.c LIBRARIES croft_native croft_blocks croft_alloc)
croft_test(alloc_heap_cache SOURCES heap_cache_test.c LIBRARIES croft_prefixed_static)

# wrapping_test(NAME CALL...): Croft's calls of these functions go to the test's __wrap_CALL.
function(wrapping_test name)
  croft_test(alloc_${name} SOURCES ${name}_test.c LIBRARIES croft_native croft_blocks croft_alloc)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(alloc_${name} PRIVATE ${ARGN})
endfunction()

if(NOT CROFT_TEST_STATIC) # There the wrappers would catch the C library's own calls too.
  wrapping_test(kernel mmap munmap mremap mprotect madvise syscall getpagesize getauxval)
endif()

if(CMAKE_CXX_COMPILER)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
  croft_test(alloc_cxx SOURCES cxx_test.cc LIBRARIES croft_shared)
  croft_test(alloc_replaced_new SOURCES replaced_new_test.cc LIBRARIES croft_shared)
  croft_test(alloc_replaced_new_archive SOURCES replaced_new_test.cc LIBRARIES croft_static)
endif()

if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC)
  return()
endif()

wrapping_test(background clock_gettime syscall)
wrapping_test(bystander mmap mremap munmap madvise syscall)
wrapping_test(contention clock_gettime sched_getcpu sched_getaffinity)
wrapping_test(footprint clock_gettime)
wrapping_test(limits clock_gettime syscall madvise munmap)
croft_test(alloc_fork SOURCES fork_test.c LIBRARIES croft_prefixed_static)
croft_test(alloc_sandbox SOURCES sandbox_test.c LIBRARIES croft_shared test_shell)
croft_test(alloc_stack_cache SOURCES stack_cache_test.c LIBRARIES croft_shared)
croft_test(alloc_trim SOURCES trim_test.c LIBRARIES croft_shared)

# The model again, with the allocator compiled in under a sanitizer.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB allocator ${src}/alloc/*/*.c ${src}/pages/*.c ${src}/stack/*.c ${src}/recorder/*.c)
foreach(name background_thread code descriptor faults file lock memory message options probe quota system)
  list(APPEND allocator ${src}/os/${name}.c)
endforeach()
foreach(sanitizer undefined thread)
  set(name alloc_model_${sanitizer})
  croft_test(${name} SOURCES model_test.c ${allocator} ${src}/libc/native.c ${src}/libc/blocks.c)
  target_include_directories(${name} PRIVATE ${src})
  target_compile_definitions(${name} PRIVATE CROFT_VERSION="test" CROFT_ASSERTIONS)
  target_compile_options(${name} PRIVATE -fno-strict-aliasing -fsanitize=${sanitizer} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizer})
endforeach()
target_compile_definitions(alloc_model_undefined PRIVATE SLOWDOWN=3)
target_compile_definitions(alloc_model_thread PRIVATE SLOWDOWN=10 CROFT_THREAD_SANITIZER)
set_tests_properties(alloc_model_thread PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)

add_library(alloc_counting OBJECT ${allocator} ${src}/libc/native.c ${src}/libc/blocks.c)
target_include_directories(alloc_counting PRIVATE ${src})
target_compile_definitions(alloc_counting PRIVATE CROFT_VERSION="test")
target_compile_options(alloc_counting PRIVATE -fno-strict-aliasing -fsanitize-coverage=trace-pc)
croft_test(alloc_scale SOURCES scale_test.c LIBRARIES alloc_counting)
target_link_options(alloc_scale PRIVATE LINKER:--wrap=clock_gettime)

add_executable(alloc_host programs/host.c)
target_link_libraries(alloc_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(alloc_plugin MODULE programs/plugin.cc)
add_library(alloc_embedded MODULE programs/plugin.cc)
target_link_libraries(alloc_embedded PRIVATE croft_prefixed_static -ucroft_malloc)
foreach(library croft_prefixed croft_prefixed_static)
  add_library(alloc_roomy_${library} MODULE programs/roomy_plugin.c)
  target_link_libraries(alloc_roomy_${library} PRIVATE ${library})
endforeach()

add_library(alloc_fork_lock SHARED programs/fork_lock.c)
croft_test(alloc_fork_order SOURCES fork_order_test.c LIBRARIES croft_shared alloc_fork_lock)
croft_test(alloc_fork_order_archive SOURCES fork_order_test.c LIBRARIES croft_static alloc_fork_lock)

foreach(name alloc_mistakes alloc_mistakes_asan)
  add_executable(${name} programs/mistakes.c)
  target_link_libraries(${name} PRIVATE croft_native croft_annotated_blocks croft_alloc)
endforeach()
target_compile_options(alloc_mistakes_asan PRIVATE -fsanitize=address)
target_link_options(alloc_mistakes_asan PRIVATE -fsanitize=address)

croft_test(alloc_process SOURCES process_test.c LIBRARIES test_shell)
add_dependencies(alloc_process alloc_host alloc_plugin alloc_embedded alloc_mistakes alloc_mistakes_asan
                 alloc_roomy_croft_prefixed alloc_roomy_croft_prefixed_static
                 croft_shared croft_static croft_prefixed)
