/* Finding a program, and telling whether a preloaded library can take effect on it. */
#pragma once

/* Searches PATH as a shell does. Returns a path that the caller frees, or NULL and errno. */
char *program_find(const char *name);

/* The same, but a missing program ends the command with a message and EXIT_USAGE. */
char *must_find_program(const char *name);

/* NULL if LD_PRELOAD should work; otherwise why not, as words that can follow the program's name,
 * such as "is statically linked". A script is judged by its interpreter. */
const char *program_preload_obstacle(const char *path);
