# Makes lib/croft a prefix, as --with-gc=PREFIX and CMAKE_PREFIX_PATH expect one: with the
# libraries under lib/ and the headers under include/.
set(folder ${CROFT_PRIVATE_LIBDIR}/lib)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CROFT_PRIVATE_LIBDIR}/include SYMBOLIC)

set(files libgc.so.1 libgc.a libcord.so libcord.so.1 libcord.a)
if(CMAKE_CXX_COMPILER)
  list(APPEND files libgccpp.so libgccpp.so.1 libgccpp.a libgctba.so libgctba.so.1 libgctba.a)
endif()
foreach(file IN LISTS files)
  file(CREATE_LINK ../${file} ${folder}/${file} SYMBOLIC)
endforeach()

# -L alone leaves no run path, so here -lgc also links a check of what the loader then finds.
configure_file(libgc.ld ${folder}/libgc.so COPYONLY)
add_library(gc_check STATIC check.c)
target_link_libraries(gc_check PRIVATE croft_embedded)
set_target_properties(gc_check PROPERTIES OUTPUT_NAME gc-check ARCHIVE_OUTPUT_DIRECTORY ${folder})
