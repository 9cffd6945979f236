/* Makes every route to an allocation function lead to this library's.

   Preloading wins only lookups in the global order. A library opened with RTLD_DEEPBIND, dlsym on a
   handle and dlvsym all find the C library's own malloc, or that of an allocator which the program
   is linked with. So the entries in those objects' symbol tables are rewritten. That dirties a
   dozen pages, and is put off until such a lookup comes: see interpose/loader.c. */
#pragma once

#include "os/base.h"

/* Whether this is one of the functions that are redirected. It calls nothing in the C library. */
bool redirect_covers(const char *name);

/* Does nothing after the first time, or if this library does not come before the C library. */
void redirect_all(void);

/* The function that this library's own of that name hides, even after the redirection, or NULL if
   there is none. It is looked up once, and kept in `*known`. */
void *redirect_original(void **known, const char *name);

/* The same, typed, for a structure `known` that has a field of each name. */
#define ORIGINAL(known, name) ((__typeof__(name) *)redirect_original(&(known).name, #name))

/* Each library that calls redirect_all defines this, to call redirect_original for every function
   that it may ever need. */
void redirect_save_originals(void);
