# CPack runs this on the installed tree, before it packs it, to meet Debian's policy.

set(docs ${CPACK_TEMPORARY_DIRECTORY}/usr/share/doc/croft)

# Tells dpkg-shlibdeps that libgc.so.1 needs no other package. CPack removes the folder again.
file(WRITE ${CPACK_TEMPORARY_DIRECTORY}/debian/shlibs.local "libgc 1\n")

file(READ ${CMAKE_CURRENT_LIST_DIR}/copyright notice)
file(APPEND ${docs}/copyright "\n${notice}")

configure_file(${CMAKE_CURRENT_LIST_DIR}/changelog.in ${docs}/changelog @ONLY)
file(GLOB pages ${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/man*/*)
execute_process(COMMAND gzip -9n ${docs}/changelog ${pages} RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "gzip could not compress the manual pages: ${failed}")
endif()

# Debian's zsh does not look in site-functions under /usr.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)
if(EXISTS ${zsh})
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()

# The packer's umask must not reach the folders that the package installs.
execute_process(COMMAND chmod -R u+rwX,go+rX,go-w ${CPACK_TEMPORARY_DIRECTORY})

# CPack gives every file in the package this date, so that two builds have the same bytes.
if(NOT DEFINED ENV{SOURCE_DATE_EPOCH})
  set(ENV{SOURCE_DATE_EPOCH} ${CPACK_RELEASE_SECONDS})
endif()
