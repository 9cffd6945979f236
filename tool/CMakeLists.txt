# While this file exists, the Makefile configures afresh each time, and prints it last.
set(notice_file ${PROJECT_BINARY_DIR}/command-left-out.txt)
file(REMOVE ${notice_file})
include(Requirements.cmake)
if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  string(CONCAT notice "The croft command was left out, and only the libraries were built.\n"
    "To get it, install these packages (the names are Debian's) and run make again:\n"
    "  apt install ${missing_packages}\n")
  file(WRITE ${notice_file} "\n${notice}")
  message(NOTICE "${notice}")
  return()
endif()

# What the command shares with the programs that it starts, and with its tests.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(croft_tool_support STATIC ${support})
target_include_directories(croft_tool_support PUBLIC .)
target_link_libraries(croft_tool_support PUBLIC croft_strict m)

# Each commands/NAME.c is a subcommand; main.c learns their names from commands.inc.
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
set(table "")
foreach(command IN LISTS commands)
  get_filename_component(name ${command} NAME_WE)
  string(APPEND table "COMMAND(${name})\n")
endforeach()
file(GENERATE OUTPUT commands.inc CONTENT "${table}")

add_executable(croft_tool main.c ${commands})
set_target_properties(croft_tool PROPERTIES OUTPUT_NAME croft)
target_include_directories(croft_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(croft_tool PRIVATE croft_tool_support PkgConfig::TOOL_LIBRARIES)

# A name for the collector that no other library has; support/takeover.c says why.
file(MAKE_DIRECTORY ${CROFT_PRIVATE_LIBDIR})
file(CREATE_LINK libgc.so.1 ${CROFT_PRIVATE_LIBDIR}/libcroft-gc.so SYMBOLIC)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
