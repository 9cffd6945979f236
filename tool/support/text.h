/* Making other people's text safe to show: valid UTF-8, with nothing that steers a terminal. */
#pragma once

#include <stddef.h>

/* A copy in which stray bytes and control characters are written as \xNN, except for newlines and
 * tabs. The caller frees it. */
char *text_printable(const char *text);

/* The same, with newlines and tabs as spaces. */
char *text_line(const char *text);

/* Cuts the first line from a text, whatever ends it. NULL after the last. */
char *text_cut_line(char **text);

/* Characters, not bytes. */
size_t text_length(const char *text);

/* The bytes of the first `count` characters. */
size_t text_prefix_size(const char *text, size_t count);
