# Tells dpkg-shlibdeps that libgc.so.1 needs no other package. CPack removes the folder again.
file(WRITE ${CPACK_TEMPORARY_DIRECTORY}/debian/shlibs.local "libgc 1\n")
