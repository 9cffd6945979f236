# What other projects link, and what `make install` puts where. An installation has the build
# tree's layout and holds no absolute path, so it can be moved.

set(package ${CMAKE_CURRENT_LIST_DIR}/package)
set(allocators croft_shared croft_static croft_prefixed croft_prefixed_static)

# Those who want only the allocator must not find our <gc.h> in place of the system's.
set(allocator_include ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${allocator_include})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/croft ${allocator_include}/croft SYMBOLIC)
set_property(TARGET ${allocators} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${allocator_include})
include(${package}/croft-targets.cmake)
croft_define_targets(croft_ "" ${allocator_include} ${PROJECT_SOURCE_DIR}/include GLOBAL)

if(NOT CROFT_INSTALL)
  return()
endif()

# Installs each target, in this folder and below, that is built somewhere under lib/croft.
function(croft_install_private folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    set(output "")
    if(type STREQUAL EXECUTABLE)
      get_target_property(output ${target} RUNTIME_OUTPUT_DIRECTORY)
    elseif(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
      get_target_property(output ${target} LIBRARY_OUTPUT_DIRECTORY)
    elseif(type STREQUAL STATIC_LIBRARY)
      get_target_property(output ${target} ARCHIVE_OUTPUT_DIRECTORY)
    endif()
    string(FIND "${output}/" "${CROFT_PRIVATE_LIBDIR}/" position)
    if(position EQUAL 0)
      file(RELATIVE_PATH destination ${PROJECT_BINARY_DIR} ${output})
      install(TARGETS ${target} DESTINATION ${destination})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    croft_install_private(${child})
  endforeach()
endfunction()

# Installs package/NAME.in as NAME, with its @variables@ filled in.
function(croft_install_template name destination)
  file(RELATIVE_PATH up_to_prefix /${destination} /)
  string(REGEX REPLACE /$ "" up_to_prefix ${up_to_prefix})
  configure_file(${package}/${name}.in package/${destination}/${name} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${destination}/${name} DESTINATION ${destination})
endfunction()

install(TARGETS ${allocators} DESTINATION lib)
croft_install_private(${PROJECT_SOURCE_DIR})

# The collector's headers, like its library, stay out of the way of the system's libgc.
install(DIRECTORY include/croft DESTINATION include)
install(DIRECTORY include/ DESTINATION include/croft PATTERN croft EXCLUDE)

# lib/croft is a prefix of its own, for projects that look for libgc under one.
install(DIRECTORY ${CROFT_PRIVATE_LIBDIR}/lib DESTINATION lib/croft PATTERN libgc-check.a EXCLUDE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
file(CREATE_LINK ../../include/croft ${PROJECT_BINARY_DIR}/package/include SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/package/include DESTINATION lib/croft)

# Build scripts ask bdw-gc.pc for the version of libgc's interface.
file(STRINGS include/gc/gc_version.h libgc_version REGEX "define GC_TMP_VERSION_(MAJOR|MINOR|MICRO) ")
list(TRANSFORM libgc_version REPLACE "[^0-9]" "")
list(JOIN libgc_version . libgc_version)
croft_install_template(bdw-gc.pc lib/croft/pkgconfig)
croft_install_template(bdw-gc.pc lib/croft/lib/pkgconfig)
croft_install_template(croft.pc lib/pkgconfig)
croft_install_template(croft-prefixed.pc lib/pkgconfig)

include(CMakePackageConfigHelpers)
set(version_file ${PROJECT_BINARY_DIR}/package/croft-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(FILES ${version_file} ${package}/croft-targets.cmake DESTINATION lib/cmake/croft)
croft_install_template(croft-config.cmake lib/cmake/croft)

set(version_file ${PROJECT_BINARY_DIR}/package/BDWgcConfigVersion.cmake)
write_basic_package_version_file(${version_file}
  VERSION ${libgc_version} COMPATIBILITY AnyNewerVersion)
install(FILES ${version_file} ${package}/BDWgcConfig.cmake DESTINATION lib/croft/lib/cmake/bdwgc)

install(FILES LICENSE DESTINATION share/doc/croft RENAME copyright)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/croft OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/croft OPTIONAL PATTERN man EXCLUDE)
install(DIRECTORY scripts/demo-programs DESTINATION share/doc/croft/scripts OPTIONAL)
install(DIRECTORY examples DESTINATION share/doc/croft OPTIONAL PATTERN CMakeLists.txt EXCLUDE)
configure_file(docs/man/croft.3 share/man/man3/croft.3 @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/share/man/man3/croft.3 DESTINATION share/man/man3)

if(TARGET croft_tool)
  install(TARGETS croft_tool DESTINATION bin)
  install(FILES ${CROFT_PRIVATE_LIBDIR}/libcroft-gc.so DESTINATION lib/croft)
  install(FILES tool/cli/croft.bash
    DESTINATION share/bash-completion/completions RENAME croft)
  install(FILES tool/cli/croft.zsh DESTINATION share/zsh/site-functions RENAME _croft)
  if(NOT CMAKE_CROSSCOMPILING)
    include(${CMAKE_CURRENT_LIST_DIR}/Manual.cmake)
  endif()
endif()

if(top_level)
  include(${CMAKE_CURRENT_LIST_DIR}/Debian.cmake)
endif()
