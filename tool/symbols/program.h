/* Finding a program, and telling whether a preloaded library can take effect on it. */
#pragma once

#include <stdbool.h>

/* Searches PATH as a shell does. Returns a path that the caller frees, or NULL and errno. */
char *program_find(const char *name);

/* The same, but a missing program ends the command with a message and EXIT_USAGE. */
char *must_find_program(const char *name);

/* Whether it, or a library that it needs, is linked with the library of this soname. */
bool program_needs_library(const char *path, const char *soname);

/* Whether it is a script, a shell or the like, whose job is to start other programs. */
bool program_is_launcher(const char *path);

/* NULL if LD_PRELOAD should work; otherwise why not, as words that can follow the program's name,
 * such as "is statically linked". A script is judged by its interpreter. */
const char *program_preload_obstacle(const char *path);
