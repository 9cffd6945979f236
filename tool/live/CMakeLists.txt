file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(croft_tool PRIVATE ${sources})
