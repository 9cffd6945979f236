/* jemalloc's calls that handle blocks.

   They go through the process's malloc and free by name. Libraries call sdallocx on malloc's blocks
   wherever they find that symbol, so the two must agree even if a profiler or the program itself
   has put a malloc in front of Croft's. */
#include "libc/jemalloc.h"

#include "libc/abi.h"

#include <string.h>

/* The fields of `flags`. Bits 8 to 19 name a thread cache, which is a hint that goes unused. */
enum { LOG_ALIGNMENT_MASK = 0x3f, FLAG_ZERO = 0x40, ARENA_SHIFT = 20 };

/* What malloc gives anyway; and the most that a block's size is rounded to for its alignment. */
enum { NATURAL_ALIGNMENT = 16, ROUNDING_MAX = 8192 };

static size_t alignment_of(int flags) {
  return max_size((size_t)1 << (flags & LOG_ALIGNMENT_MASK), NATURAL_ALIGNMENT);
}

static size_t arena_of(int flags) {
  size_t field = (unsigned)flags >> ARENA_SHIFT;
  return field == 0 ? 0 : field - 1;
}

/* Zero if no block can be that large. Every request is raised to this, so that a block never has
   less than nallocx has promised. */
static size_t promised_size(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX - ROUNDING_MAX || alignment > PTRDIFF_MAX) {
    return 0;
  }
  return croft_good_size(align_up(max_size(size, 1), min_size(alignment, ROUNDING_MAX)));
}

static void *zero_from(void *block, size_t start) {
  size_t usable = malloc_usable_size(block);
  if (start < usable) {
    memset((char *)block + start, 0, usable - start);
  }
  return block;
}

static void *allocate(size_t size, int flags) {
  size_t alignment = alignment_of(flags), arena = arena_of(flags);
  size = promised_size(size, alignment);
  croft_heap *heap = arena == 0 ? NULL : jemalloc_arena_heap(arena);
  if (size == 0 || (arena != 0 && heap == NULL)) {
    return NULL;
  }
  if (alignment == NATURAL_ALIGNMENT && (flags & FLAG_ZERO)) {
    return zero_from(heap == NULL ? calloc(1, size) : croft_heap_calloc(heap, 1, size), size);
  }
  if (alignment == NATURAL_ALIGNMENT && heap == NULL) {
    return malloc(size);
  }
  void *block =
      heap == NULL ? memalign(alignment, size) : croft_heap_aligned_alloc(heap, alignment, size);
  return flags & FLAG_ZERO ? zero_from(block, 0) : block;
}

void *mallocx(size_t size, int flags) {
  return allocate(size, flags);
}

void *rallocx(void *block, size_t size, int flags) {
  size_t alignment = alignment_of(flags), old_size = malloc_usable_size(block);
  size = promised_size(size, alignment);
  if (size == 0) {
    return NULL;
  }
  if (size == old_size && (uintptr_t)block % alignment == 0) {
    return block;
  }
  if (alignment == NATURAL_ALIGNMENT && arena_of(flags) == 0) {
    void *resized = realloc(block, size);
    return flags & FLAG_ZERO ? zero_from(resized, old_size) : resized;
  }
  void *moved = allocate(size, flags);
  if (moved != NULL && block != NULL) {
    memcpy(moved, block, min_size(malloc_usable_size(moved), old_size));
    free(block);
  }
  return moved;
}

/* A block stretches as far as its usable size. jemalloc too may decline to go further, so callers
   compare the result with what they need. */
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
  (void)size, (void)extra, (void)flags;
  return malloc_usable_size(block);
}

size_t sallocx(const void *block, int flags) {
  (void)flags;
  return malloc_usable_size((void *)block);
}

void dallocx(void *block, int flags) {
  (void)flags;
  free(block);
}

void sdallocx(void *block, size_t size, int flags) {
  (void)size, (void)flags;
  free(block);
}

size_t nallocx(size_t size, int flags) {
  return promised_size(size, alignment_of(flags));
}
