croft_tool_folder(support USES croft_strict PkgConfig::TOOL_LIBRARIES m)
# src holds the headers that describe what Croft's libraries hand over to the command.
target_include_directories(croft_tool_support PUBLIC ${PROJECT_SOURCE_DIR}/tool ${PROJECT_SOURCE_DIR}/src)
# Nothing newer than Debian 12's GLib is used.
target_compile_definitions(croft_tool_support PUBLIC
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74)

# A name for the collector that no other library has; measure/takeover.c says why.
file(MAKE_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
file(CREATE_LINK libgc.so.1 ${CROFT_PRIVATE_LIBDIR}/libcroft-gc.so SYMBOLIC)
