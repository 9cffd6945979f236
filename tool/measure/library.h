/* Shared libraries on this machine. */
#pragma once

#include <stdbool.h>

/* Looks where the loader would. Returns an absolute path that the caller frees, or NULL. */
char *library_find(const char *soname);

typedef struct LibraryExports {
  bool is_library;
  bool allocator, collector; /* it defines malloc; GC_malloc */
} LibraryExports;

/* Reads the file without loading it. */
LibraryExports library_exports(const char *path);

/* Loads the library into a helper and asks it; failing that, its real file name. The caller
 * frees it. */
char *library_version(const char *path);
