/* Functions' names as their languages write them, and which of them are a standard library's. */
#pragma once

#include <stdbool.h>

/* Printable, demangled, and without a version or the suffix of a compiler's clone such as ".cold".
 * The caller frees it. */
char *name_demangle(const char *symbol);

bool name_is_mangled(const char *symbol);

/* Whether a frame is in the standard library of C, C++ or Rust. Any of the three may be NULL. */
bool name_is_standard(const char *function, const char *source_file, const char *binary);

/* With "..." for the arguments of templates and of the function. The caller frees it. */
char *name_shorten(const char *function);
