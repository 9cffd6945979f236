/* Finding Croft's own files, which lie in ../lib relative to the command's executable. */
#pragma once

/* `name` is such as "libcroft.so" or "croft/libgc.so.1". Returns an absolute path, or NULL if there
 * is no such file. */
const char *locate_library(const char *name);

/* The same, but ends the command with a message if the file is missing. */
const char *must_locate_library(const char *name);
