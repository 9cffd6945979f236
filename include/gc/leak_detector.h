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
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#endif

/* Weak, so that the program can also be linked with another libgc. */
#pragma weak GC_debug_usable_size
static __inline__ size_t GC_usable_size(void *GC_block) {
  size_t (*GC_exact)(void *) = GC_debug_usable_size;
  return GC_exact ? GC_exact(GC_block) : GC_size(GC_block);
}

#undef malloc
#undef calloc
#undef realloc
#undef reallocarray
#undef reallocf
#undef free
#undef free_sized
#undef free_aligned_sized
#undef freezero
#undef freezeroall
#undef cfree
#undef aligned_alloc
#undef memalign
#undef posix_memalign
#undef valloc
#undef _aligned_malloc
#undef _aligned_free
#undef malloc_size
#undef _msize
#undef pvalloc
#undef malloc_usable_size
#undef strdup
#undef strndup
#undef wcsdup

#define malloc(size) GC_MALLOC(size)
#define calloc(count, size) GC_MALLOC(GC_array_size(count, size))
#define realloc(block, size) GC_REALLOC(block, size)
#define reallocarray(block, count, size) GC_REALLOC(block, GC_array_size(count, size))
#define reallocf(block, size) GC_REALLOCF(block, size)
#define free(block) GC_FREE(block)
#define free_sized(block, size) ((void)(size), GC_FREE(block))
#define free_aligned_sized(block, alignment, size) ((void)(alignment), free_sized(block, size))
#define freezero(block, size) GC_FREEZERO(block, size)
#define freezeroall(block) GC_FREEZEROALL(block)
#define cfree(block) GC_FREE(block)
#define aligned_alloc(alignment, size) GC_memalign(alignment, size)
#define memalign(alignment, size) GC_memalign(alignment, size)
#define posix_memalign(result, alignment, size) GC_posix_memalign(result, alignment, size)
#define valloc(size) GC_valloc(size)
#define pvalloc(size) GC_pvalloc(size)
#define malloc_usable_size(block) GC_usable_size(block)
#define strdup(text) GC_STRDUP(text)
#define strndup(text, limit) GC_STRNDUP(text, limit)
#define wcsdup(text) GC_WCSDUP(text)
/* Other systems' names for some of those. */
#define _aligned_malloc(size, alignment) GC_memalign(alignment, size)
#define _aligned_free(block) GC_free(block)
#define malloc_size(block) malloc_usable_size(block)
#define _msize(block) malloc_usable_size(block)

#ifndef CHECK_LEAKS
#define CHECK_LEAKS() GC_gcollect()
#endif

#endif
