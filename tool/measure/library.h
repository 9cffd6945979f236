/* Shared libraries on this machine. */
#pragma once

/* Looks where the loader would. Returns an absolute path that the caller frees, or NULL. */
char *library_find(const char *soname);

/* Loads the library into a helper and asks it; failing that, its real file name. The caller
 * frees it. */
char *library_version(const char *path);
