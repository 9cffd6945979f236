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

# croft_tool_folder(NAME [USES target...] [SOURCES pattern...]): the library croft_tool_NAME, made
# of the current folder's C files.
function(croft_tool_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;SOURCES")
  file(GLOB sources CONFIGURE_DEPENDS *.c ${folder_SOURCES})
  add_library(croft_tool_${name} STATIC ${sources})
  target_link_libraries(croft_tool_${name} PUBLIC ${folder_USES})
endfunction()

# Each folder uses only those before it.
set(folders support process symbols session leaks profile top measure trace report bench why)
foreach(folder ${folders} cli)
  add_subdirectory(${folder})
endforeach()
