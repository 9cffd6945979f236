# Programs that notice when Croft has been built wrongly. It comes from CROFT_SOURCE, or else from
# an installation.
cmake_minimum_required(VERSION 3.18)
project(client C CXX)
enable_testing()

if(CROFT_SOURCE)
  add_subdirectory(${CROFT_SOURCE} croft EXCLUDE_FROM_ALL)
else()
  find_package(croft REQUIRED)
endif()
add_compile_options(-fno-builtin)

function(client source library)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name}_${library} ${source})
  target_link_libraries(${name}_${library} PRIVATE croft::${library})
  add_test(NAME ${name}_${library} COMMAND ${name}_${library})
endfunction()

foreach(library croft static)
  client(operators.cc ${library})
  client(namesakes.c ${library})
endforeach()
client(collected.c cord)
client(collected.c cord_static)
add_executable(leaky leaky.c)
