# Both the command and the workloads read the catalogue. It does without GLib, which allocates.
set(tool ${PROJECT_SOURCE_DIR}/tool)
add_library(croft_catalogue STATIC
  catalogue.c lookup.c ${tool}/support/format.c ${tool}/support/parse.c)
target_include_directories(croft_catalogue PUBLIC ${tool})
target_link_libraries(croft_catalogue PUBLIC croft_strict m)

# Without these flags the compiler deletes or rewrites the calls that are being measured.
file(GLOB child CONFIGURE_DEPENDS child/*.c draws/*.c)
add_library(croft_child STATIC ${child})
target_include_directories(croft_child PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_compile_options(croft_child PUBLIC -fno-builtin-malloc -fno-builtin-calloc
  -fno-builtin-realloc -fno-builtin-free -fno-builtin-posix_memalign)
target_link_libraries(croft_child PUBLIC croft_catalogue Threads::Threads)

# workload_program(NAME SOURCES file... [LIBRARIES target...]): lib/croft/workloads/NAME. It has no
# run path, so that `croft bench` alone decides which libraries it gets.
set(folder ${CROFT_PRIVATE_LIBDIR}/workloads)
function(workload_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LIBRARIES")
  add_executable(croft_workload_${name} ${program_SOURCES})
  target_link_libraries(croft_workload_${name} PRIVATE ${program_LIBRARIES} croft_child)
  set_target_properties(croft_workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder} SKIP_BUILD_RPATH ON)
endfunction()

file(GLOB allocator CONFIGURE_DEPENDS allocator/*.c)
workload_program(allocator SOURCES ${allocator} LIBRARIES croft_classic)
workload_program(containers SOURCES containers.cc)
workload_program(containers-croft SOURCES containers.cc LIBRARIES croft_shared)
target_compile_definitions(croft_workload_containers-croft PRIVATE CROFT_ALLOCATOR)

add_library(croft_collector_jobs OBJECT
  collector/gcbench.c collector/main.c collector/objects.c collector/trees.c)
target_compile_definitions(croft_collector_jobs PUBLIC GC_THREADS)
target_link_libraries(croft_collector_jobs PUBLIC croft_child gc)
workload_program(collector SOURCES collector/constants_on_heap.c LIBRARIES croft_collector_jobs)
foreach(way relro norelro)
  workload_program(collector-${way}
    SOURCES collector/constants_static.c LIBRARIES croft_collector_jobs)
  target_compile_options(croft_workload_collector-${way} PRIVATE -fPIE)
  target_link_options(croft_workload_collector-${way} PRIVATE -pie LINKER:-z,${way})
endforeach()

file(MAKE_DIRECTORY ${folder})
foreach(script collector/gcbench.scm programs/columns.lua programs/log.pl programs/orders.py)
  configure_file(${script} ${folder}/ COPYONLY)
  if(CROFT_INSTALL)
    install(FILES ${script} DESTINATION lib/croft/workloads)
  endif()
endforeach()
