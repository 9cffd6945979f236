# Another project that uses Croft: fetched from CROFT_URL if that is set, or else as installed.
cmake_minimum_required(VERSION 3.18)
project(client C)

if(CROFT_URL)
  include(FetchContent)
  FetchContent_Declare(croft GIT_REPOSITORY ${CROFT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(croft)
else()
  find_package(croft 0.1 REQUIRED)
endif()

foreach(name croft static prefixed prefixed_static)
  add_executable(api_${name} api.c)
  target_link_libraries(api_${name} croft::${name})
  add_executable(unaware_${name} unaware.c)
  target_link_libraries(unaware_${name} croft::${name})
endforeach()

add_executable(collected collected.c)
target_link_libraries(collected croft::gc)
foreach(name cord cord_static)
  add_executable(on_${name} corded.c)
  target_link_libraries(on_${name} croft::${name})
endforeach()

add_library(plug_in MODULE api.c)
target_link_libraries(plug_in croft::prefixed_static)
