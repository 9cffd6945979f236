file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(croft_tool PRIVATE ${sources})
# For the headers that describe what the preloaded libraries hand over.
target_include_directories(croft_tool PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(croft_tool PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(croft_tool croft-check croft-leaks croft-profile)
