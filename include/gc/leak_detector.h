/* Sends a source file's malloc and free to the collector's debug calls. After GC_set_find_leak(1),
 * CHECK_LEAKS() reports each block that was lost without being freed, and where it came from. */
#ifndef GC_LEAK_DETECTOR_H
#define GC_LEAK_DETECTOR_H

#ifndef GC_DEBUG
#define GC_DEBUG
#endif
#include "gc.h"

/* The real declarations must come before the macros. */
#ifndef GC_DONT_INCLUDE_STDLIB
#include <stdlib.h>
#include <string.h>
#endif

/* A product that overflows becomes a size that no allocation can meet. */
static __inline__ size_t GC_array_size(size_t GC_count, size_t GC_each) {
  size_t GC_total;
  return __builtin_mul_overflow(GC_count, GC_each, &GC_total) ? ~(size_t)0 >> 1 : GC_total;
}

#undef malloc
#undef calloc
#undef realloc
#undef free
#undef memalign
#undef posix_memalign
#undef strdup
#undef strndup

#define malloc(size) GC_MALLOC(size)
#define calloc(count, size) GC_MALLOC(GC_array_size(count, size))
#define realloc(block, size) GC_REALLOC(block, size)
#define free(block) GC_FREE(block)
#define memalign(alignment, size) GC_memalign(alignment, size)
#define posix_memalign(result, alignment, size) GC_posix_memalign(result, alignment, size)
#define strdup(text) GC_STRDUP(text)
#define strndup(text, limit) GC_STRNDUP(text, limit)

#ifndef CHECK_LEAKS
#define CHECK_LEAKS() GC_gcollect()
#endif

#endif
