if(NOT TARGET croft_tool)
  return()
endif()

croft_test(trace_formats SOURCES formats.c LIBRARIES croft_tool_trace test_shell)

add_executable(trace_subject subject.c)
target_link_libraries(trace_subject PRIVATE Threads::Threads)
add_library(trace_witness MODULE witness.c)
foreach(command info record replay)
  croft_test(trace_${command} SOURCES ${command}.c figures.c
    LIBRARIES test_shell PkgConfig::TOOL_LIBRARIES)
  add_dependencies(trace_${command} croft_tool croft_shared trace_subject trace_witness)
endforeach()

# libFuzzer comes with clang, whichever compiler builds the rest.
find_program(CLANG clang)
if(CLANG)
  set(tool ${PROJECT_SOURCE_DIR}/tool)
  file(GLOB readers ${tool}/trace/text/*.c)
  list(APPEND readers ${tool}/support/format.c ${tool}/support/message.c ${tool}/support/text.c)
  foreach(name decoder ledger source trace)
    list(APPEND readers ${tool}/trace/${name}.c)
  endforeach()
  set(fuzzer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/trace_fuzzer)
  add_custom_command(OUTPUT ${fuzzer}
    COMMAND ${CLANG} -O1 -g -D_GNU_SOURCE -I${tool} -fsanitize=fuzzer,address,undefined
      -fno-sanitize-recover=all ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.c ${readers} ${TOOL_LIBRARIES_CFLAGS} -lglib-2.0 -lzstd -lz
      -o ${fuzzer}
    DEPENDS fuzz.c ${readers} croft_tool_trace)
  add_custom_target(trace_fuzz ALL DEPENDS ${fuzzer})
  add_test(NAME trace_fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.sh ${fuzzer} 1000)
  # The fuzzer's own source is also compiled the ordinary way, so that the linter knows how.
  add_library(trace_fuzz_target OBJECT EXCLUDE_FROM_ALL fuzz.c)
  target_link_libraries(trace_fuzz_target PRIVATE croft_tool_trace)
else()
  add_test(NAME trace_fuzz COMMAND sh -c "echo Skipping: it needs the Debian package clang; exit 77")
  set_tests_properties(trace_fuzz PROPERTIES SKIP_RETURN_CODE 77)
endif()
