/* jemalloc's calls that handle blocks.

   Libraries call sdallocx on malloc's blocks wherever they find that symbol. So if a profiler or
   the program has put a malloc in front of this library's, these keep to that one. */
#include "libc/peers/common.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

/* The fields of `flags`. Bits 8 to 19 name a thread cache, which is a hint that goes unused. */
enum { LOG_ALIGNMENT_MASK = 0x3f, FLAG_ZERO = 0x40, ARENA_SHIFT = 20 };

/* The most that a block's size is rounded to for its alignment. */
enum { ROUNDING_MAX = 8192 };

/* Up to here, the default heap rounds a request to its good size by itself. */
enum { FAST_MAX = 64 << 10 };

_Thread_local unsigned jemalloc_thread_arena;

static size_t alignment_of(int flags) {
  return max_size((size_t)1 << (flags & LOG_ALIGNMENT_MASK), NATURAL_ALIGNMENT);
}

static size_t arena_field(int flags) {
  return (unsigned)flags >> ARENA_SHIFT;
}

static size_t aligned_size(size_t size, size_t alignment) {
  size = max_size(size, 1);
  return alignment > NATURAL_ALIGNMENT ? align_up(size, min_size(alignment, ROUNDING_MAX)) : size;
}

/* Zero if no block can be that large. Every request is raised to this, so that a block never has
   less than nallocx has promised. */
static size_t promised_size(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX) {
    return 0;
  }
  return backend_good_size(aligned_size(size, alignment));
}

static COLD void *allocate_in_front(size_t size, size_t alignment, bool zeroed) {
  void *block = memalign(alignment, size);
  return block != NULL && zeroed ? memset(block, 0, malloc_usable_size(block)) : block;
}

/* Anyone, atomically: a call has found that this library's malloc is the process's. */
static bool is_malloc;

static NOINLINE void *allocate(size_t size, int flags) {
  size_t alignment = alignment_of(flags);
  croft_heap *heap = NULL;
  size = promised_size(size, alignment);
  if (unlikely(size == 0 || !backend_arena(arena_field(flags), &heap))) {
    return peers_fail(ENOMEM);
  }
  if (unlikely(!backend_is_malloc())) {
    return allocate_in_front(size, alignment, flags & FLAG_ZERO);
  }
  if (!load_relaxed(&is_malloc)) {
    store_relaxed(&is_malloc, true);
  }
  return backend_allocate(heap, size, alignment, flags & FLAG_ZERO);
}

STAND_IN(void *mallocx(size_t size, int flags)) {
  if (unlikely(size > FAST_MAX || !load_relaxed(&is_malloc) || jemalloc_thread_arena != 0 ||
               arena_field(flags) != 0)) {
    return allocate(size, flags);
  }
  if (likely((flags & (LOG_ALIGNMENT_MASK | FLAG_ZERO)) == 0)) {
    return backend_malloc(size);
  }
  size_t alignment = alignment_of(flags);
  return backend_allocate(NULL, aligned_size(size, alignment), alignment, flags & FLAG_ZERO);
}

/* Whether the block is where the flags want it. */
static bool may_stay(const void *block, int flags) {
  croft_heap *heap = NULL;
  return (uintptr_t)block % alignment_of(flags) == 0 && backend_is_malloc() &&
         (arena_field(flags) == 0 ||
          (backend_arena(arena_field(flags), &heap) && heap == backend_heap_of(block)));
}

/* Where most of a block is to be zero, fresh pages spare the writes. */
STAND_IN(void *rallocx(void *block, size_t size, int flags)) {
  size = promised_size(size, alignment_of(flags));
  if (size == 0) {
    return peers_fail(ENOMEM);
  }
  size_t usable = flags & FLAG_ZERO ? malloc_usable_size(block) : SIZE_MAX;
  if (block != NULL && size / 2 <= usable && may_stay(block, flags)) {
    block = backend_refit(block, size, alignment_of(flags));
    return flags & FLAG_ZERO ? peers_zero_from(block, usable) : block;
  }
  void *moved = allocate(size, flags);
  if (moved != NULL && block != NULL) {
    memcpy(moved, block, min_size(size, malloc_usable_size(block)));
    free(block);
  }
  return moved;
}

STAND_IN(size_t xallocx(void *block, size_t size, size_t extra, int flags)) {
  size_t usable = malloc_usable_size(block), alignment = alignment_of(flags);
  size_t least = promised_size(size, alignment);
  if (least == 0 || !backend_is_malloc()) {
    return usable;
  }
  size_t most = promised_size(size + min_size(extra, PTRDIFF_MAX / 2 - size), alignment);
  size_t resized = backend_resize_in_place(block, least, most);
  if (flags & FLAG_ZERO) {
    peers_zero_from(block, usable);
  }
  return resized;
}

RETURNS(size_t sallocx(const void *block, UNUSED int flags), malloc_usable_size((void *)block))
RETURNS(size_t nallocx(size_t size, int flags), promised_size(size, alignment_of(flags)))
DOES(void dallocx(void *block, UNUSED int flags), free(block))
DOES(void sdallocx(void *block, UNUSED size_t size, UNUSED int flags), free(block))

/* tcmalloc has this one too. */
RETURNS(size_t tc_nallocx(size_t size, int flags), promised_size(size, alignment_of(flags)))
