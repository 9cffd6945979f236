croft_layer(croft_os)

# Wrappers of the C library's calls, for shared libraries: link the target to export them.
add_library(croft_credentials_wrappers OBJECT EXCLUDE_FROM_ALL interpose/credentials.c
            interpose/sandbox.c)
add_library(croft_loader_wrappers OBJECT EXCLUDE_FROM_ALL interpose/loader.c interpose/overridden.c)
foreach(name credentials loader)
  target_link_libraries(croft_${name}_wrappers PUBLIC croft_os)
endforeach()
set_source_files_properties(interpose/loader.c interpose/overridden.c PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-lto;-fno-sanitize=all")
# These run before a sanitizer's interceptors are ready, so no loop may become a call of strlen.
set_source_files_properties(dynamic_symbols.c redirect.c PROPERTIES COMPILE_OPTIONS -fno-builtin)
