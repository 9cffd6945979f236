# Build options, output folders, and the flags that each kind of code is compiled with.

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(top_level ON)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
else()
  set(top_level OFF)
endif()

option(CROFT_TOOL "Build the croft command, where its libraries are installed" ${top_level})
option(CROFT_INSTALL "Add Croft's files to the install target" ${top_level})
option(CROFT_TESTS "Build the tests and examples" OFF)
option(CROFT_ASSERTIONS "Check the libraries' invariants as they run" OFF)
option(CROFT_WERROR "Treat warnings in the source as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CROFT_PRIVATE_LIBDIR ${PROJECT_BINARY_DIR}/lib/croft)

# The libraries need no C++ compiler; some workloads and tests do.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()
find_package(Threads REQUIRED)

# A parent project or a distribution brings flags of its own. These come after them.
#
# An allocator without optimisation is slower than the C library's, so only Croft's own debug build
# goes without. SHELL keeps CMake from dropping a later -O2 as a repeat.
if(NOT (top_level AND CMAKE_BUILD_TYPE STREQUAL Debug))
  add_compile_options(SHELL:-O2)
endif()
# The archives' names are made local in machine code, and assembly refers to some by name.
add_compile_options(-fno-lto)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
# Files reuse each other's static names, and other programs load the libraries by theirs.
set(CMAKE_UNITY_BUILD OFF)
string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" build_types)
foreach(type IN LISTS build_types)
  set(CMAKE_${type}_POSTFIX "")
endforeach()
# Every form of new and delete must reach the program's own operators, so -Bsymbolic has to go. A
# flag that every link has anyway takes its place, which leaves the words around it valid.
get_directory_property(link_options LINK_OPTIONS)
set(flag_lists link_options)
foreach(use C CXX SHARED_LINKER MODULE_LINKER)
  list(TRANSFORM build_types PREPEND CMAKE_${use}_FLAGS_ OUTPUT_VARIABLE for_each_type)
  list(APPEND flag_lists CMAKE_${use}_FLAGS ${for_each_type})
endforeach()
foreach(flags IN LISTS flag_lists)
  string(REGEX REPLACE "-Bsymbolic[-a-z]*" --eh-frame-hdr ${flags} "${${flags}}")
endforeach()
set_property(DIRECTORY PROPERTY LINK_OPTIONS "${link_options}")

# For all source, the command's included.
add_library(croft_strict INTERFACE)
target_compile_definitions(croft_strict INTERFACE _GNU_SOURCE CROFT_VERSION="${PROJECT_VERSION}")
target_compile_options(croft_strict INTERFACE
  -Wall -Wextra -Wconversion -Wshadow
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
  $<$<BOOL:${CROFT_WERROR}>:-Werror>)

# For code that lives inside other people's processes. Exceptions must be able to pass through it,
# and the compiler must not turn its code into calls of the functions that it defines.
add_library(croft_embedded INTERFACE)
target_include_directories(croft_embedded INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_options(croft_embedded INTERFACE
  -fPIC -fvisibility=hidden -fno-plt -ftls-model=initial-exec -fno-strict-aliasing
  -fasynchronous-unwind-tables -ffunction-sections -fdata-sections
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free)
target_compile_definitions(croft_embedded INTERFACE
  $<$<BOOL:${CROFT_ASSERTIONS}>:CROFT_ASSERTIONS>)
target_link_options(croft_embedded INTERFACE
  LINKER:--gc-sections LINKER:-z,now LINKER:-z,relro LINKER:-z,nodelete)
target_link_libraries(croft_embedded INTERFACE croft_strict Threads::Threads ${CMAKE_DL_LIBS})

# croft_layer(NAME [BELOW...]): the folder's C files as a static library on top of others.
function(croft_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN} croft_embedded)
endfunction()
