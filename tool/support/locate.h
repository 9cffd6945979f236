/* Finding Croft's own files, which lie in ../lib relative to the command's executable. */
#pragma once

/* `name` is such as "libcroft.so" or "croft/libgc.so.1". Returns an absolute path that the caller
 * frees, or NULL if there is no such file. */
char *locate_library(const char *name);

/* The same, but ends the command with a message if the file is missing. */
char *must_locate_library(const char *name);
