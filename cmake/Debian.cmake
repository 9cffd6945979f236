# `make package`: everything that is installed, as one .deb under /usr.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Croft project" CACHE STRING "The package's maintainer")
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
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/package/own-libgc.cmake)

include(CPack)
