# `make package`: everything that is installed, as one .deb under /usr.

set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)

# The same moment twice: for the changelog, and for the files in the package.
set(CPACK_RELEASE_DATE "Fri, 01 Jan 2027 00:00:00 +0000")
set(CPACK_RELEASE_SECONDS 1798761600)

# What is built must not depend on where it is built. A debugger finds the source from its top folder.
target_compile_options(croft_strict INTERFACE
  "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-ffile-prefix-map=${PROJECT_BINARY_DIR}=.")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Croft authors <maintainers@croft.invalid>"
  CACHE STRING "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory allocator, garbage collector and heap tools")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"A drop-in malloc, a drop-in for the libgc garbage collector, and the croft
command, which measures, records and inspects a program's use of memory.
Installing it changes no other program.")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "libgc1, libjemalloc2, libmimalloc2.0, libtcmalloc-minimal4, libtbbmalloc2")

# The workloads need a libgc.so.1. Ours will do, so the package must not depend on the system's.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CROFT_PRIVATE_LIBDIR})
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/prepare.cmake)

# Only the allocator's libraries are public. CPack's own list would claim libgc too.
set(shlibs ${PROJECT_BINARY_DIR}/package/shlibs)
file(WRITE ${shlibs} "libcroft ${PROJECT_VERSION_MAJOR} croft (>= ${PROJECT_VERSION})\n"
  "libcroft-prefixed ${PROJECT_VERSION_MAJOR} croft (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${shlibs} ${debian}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
