/* A file of results: checked before the work starts, and replaced only when it is written. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Ends the command with EXIT_USAGE unless `path` can be written, and differs from those checked
 * before. Leaves the file as it is. */
void output_check(const char *path);

/* Ends the command with EXIT_USAGE if one of the checked paths would overwrite `input`. */
void output_protect(const char *input);

/* Whether `path`, which may be NULL, stands for standard output. */
bool output_is_standard(const char *path);

/* "-" is standard input. A file that cannot be read ends the command with EXIT_USAGE. */
FILE *input_open(const char *path);

/* "-" is standard output. On failure these complain, and return NULL or false. */
FILE *output_open(const char *path);
bool output_close(FILE *file, const char *path);
