if(CMAKE_CROSSCOMPILING OR CROFT_TEST_STATIC)
  return()
endif()

add_library(drop_in_deep MODULE programs/deep.c)
add_library(drop_in_wrapper MODULE programs/wrapper.c)
foreach(name drop_in_routes drop_in_routes_archive)
  add_executable(${name} programs/routes.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--enable-new-dtags)
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endforeach()
target_link_libraries(drop_in_routes_archive PRIVATE croft_static)
add_executable(drop_in_routes_jemalloc programs/routes.c)
target_link_libraries(drop_in_routes_jemalloc PRIVATE -Wl,--no-as-needed jemalloc ${CMAKE_DL_LIBS})

croft_test(drop_in_redirect SOURCES redirect_test.c LIBRARIES test_shell)
add_dependencies(drop_in_redirect croft_shared drop_in_deep drop_in_wrapper drop_in_routes
                 drop_in_routes_archive drop_in_routes_jemalloc)

add_executable(drop_in_tuned programs/tuned.c)
target_link_libraries(drop_in_tuned PRIVATE croft_shared)
target_compile_options(drop_in_tuned PRIVATE -fno-builtin)
croft_test(drop_in_tunables SOURCES tunables_test.c LIBRARIES test_shell)
add_dependencies(drop_in_tunables drop_in_tuned)

croft_test(drop_in_thread SOURCES thread_test.c LIBRARIES croft_shared ${CMAKE_DL_LIBS})

croft_test(drop_in_aligned SOURCES aligned_test.c LIBRARIES croft_prefixed)
if(TARGET croft_tool)
  add_test(NAME drop_in_aligned_checked
           COMMAND croft_tool run --check -- $<TARGET_FILE:drop_in_aligned> checked)
endif()

croft_test(drop_in_container SOURCES container_test.c LIBRARIES test_shell)
add_dependencies(drop_in_container croft_shared)

add_library(drop_in_held MODULE programs/plugin.c)
target_link_libraries(drop_in_held PRIVATE croft_prefixed_static)
add_library(drop_in_late_user MODULE programs/late_user.c)
croft_test(drop_in_plugin SOURCES plugin_test.c LIBRARIES test_shell)
foreach(name drop_in_late_user drop_in_plugin)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE PLUGIN="$<TARGET_FILE:drop_in_held>")
endforeach()
add_dependencies(drop_in_plugin drop_in_held drop_in_late_user)
