# Finds what the command needs beyond the libraries' own needs, and sets `missing_packages` to
# Debian's names for what is not there.

set(missing_packages "")
if(NOT CMAKE_CXX_COMPILER)
  list(APPEND missing_packages g++)
  unset(CMAKE_CXX_COMPILER CACHE) # or CMake would never look for one again
endif()

set(modules glib-2.0 jansson libzstd zlib libdw libelf libprotobuf-c)
set(packages libglib2.0-dev libjansson-dev libzstd-dev zlib1g-dev libdw-dev libelf-dev
  libprotobuf-c-dev)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(TOOL_LIBRARIES QUIET IMPORTED_TARGET GLOBAL ${modules})
else()
  list(APPEND missing_packages pkg-config)
endif()
if(NOT TOOL_LIBRARIES_FOUND)
  foreach(module package IN ZIP_LISTS modules packages)
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --exists ${module} RESULT_VARIABLE absent)
    if(absent)
      list(APPEND missing_packages ${package})
    endif()
  endforeach()
endif()

find_library(IBERTY_LIBRARY iberty)
if(NOT IBERTY_LIBRARY)
  list(APPEND missing_packages libiberty-dev)
endif()

find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  list(APPEND missing_packages protobuf-c-compiler)
endif()
