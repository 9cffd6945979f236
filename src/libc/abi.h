/* The C library's allocation interface, declared here because no one C library's headers have all
   of it, and they disagree on the rest. */
#pragma once

#include "os/base.h"

#include <stdio.h>

#define MALLINFO_FIELDS                                                                            \
  arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost

struct mallinfo {
  int MALLINFO_FIELDS;
};

struct mallinfo2 {
  size_t MALLINFO_FIELDS;
};

EXPORT void *malloc(size_t size);
EXPORT void free(void *block);
EXPORT void *calloc(size_t count, size_t size);
EXPORT void *realloc(void *block, size_t size);
EXPORT void *aligned_alloc(size_t alignment, size_t size);
EXPORT void *memalign(size_t alignment, size_t size);
EXPORT int posix_memalign(void **result, size_t alignment, size_t size);
EXPORT void *valloc(size_t size);
EXPORT void *pvalloc(size_t size);
EXPORT size_t malloc_usable_size(void *block);
EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

/* This library's own, whichever `malloc` the process ends up with. */
HIDDEN void *own_malloc(size_t size);

EXPORT int malloc_trim(size_t keep);
EXPORT int mallopt(int parameter, int value);
EXPORT struct mallinfo mallinfo(void);
EXPORT struct mallinfo2 mallinfo2(void);
EXPORT void malloc_stats(void);
EXPORT int malloc_info(int flags, FILE *stream);

/* Another name for a function of the same file. */
#if __has_attribute(copy)
#define ALIAS(name, target)                                                                        \
  EXPORT extern __typeof__(target)(name) __attribute__((alias(#target), copy(target)))
#else
#define ALIAS(name, target) EXPORT extern __typeof__(target)(name) __attribute__((alias(#target)))
#endif
