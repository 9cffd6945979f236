/* The croft_ entry points that handle blocks, written once over a few primitives. The file that
   includes this defines the primitives: blocks.c plainly, annotated.c for memory checkers. */
#pragma once

#include "croft/croft.h"

#include "alloc/api/heap.h"
#include "alloc/observe/verify.h"
#include "libc/take.h"

#include <errno.h>

/* `heap` is NULL for the default heap. */
ALWAYS_INLINE void *take(Heap *heap, size_t size, size_t alignment, bool zeroed);
ALWAYS_INLINE void *resize(void *block, size_t size, size_t alignment);
ALWAYS_INLINE void give(void *block);

static void *fail(int error) {
  errno = error;
  return NULL;
}

void *croft_malloc(size_t size) {
  return take(NULL, size, ALIGNMENT, false);
}

void *croft_heap_malloc(croft_heap *heap, size_t size) {
  return take(heap, size, ALIGNMENT, false);
}

void *croft_calloc(size_t count, size_t size) {
  return croft_heap_calloc(NULL, count, size);
}

void *croft_heap_calloc(croft_heap *heap, size_t count, size_t size) {
  size_t total = 0;
  return __builtin_mul_overflow(count, size, &total) ? fail(ENOMEM)
                                                     : take(heap, total, ALIGNMENT, true);
}

void *croft_aligned_alloc(size_t alignment, size_t size) {
  return croft_heap_aligned_alloc(NULL, alignment, size);
}

void *croft_heap_aligned_alloc(croft_heap *heap, size_t alignment, size_t size) {
  return is_power_of_two(alignment) ? take(heap, size, alignment, false) : fail(EINVAL);
}

void *croft_aligned_calloc(size_t alignment, size_t count, size_t size) {
  size_t total = 0;
  return !is_power_of_two(alignment)                   ? fail(EINVAL)
         : __builtin_mul_overflow(count, size, &total) ? fail(ENOMEM)
                                                       : take(NULL, total, alignment, true);
}

void *croft_realloc(void *block, size_t size) {
  return resize(block, size, ALIGNMENT);
}

void *croft_aligned_realloc(void *block, size_t alignment, size_t size) {
  return !is_power_of_two(alignment) ? fail(EINVAL)
         : block != NULL             ? resize(block, size, alignment)
                                     : take(NULL, size, alignment, false);
}

void croft_free(void *block) {
  give(block);
}

/* The size goes unused: it need not name the block's class, and the table that does is needed
   anyway to check the pointer. */
void croft_free_sized(void *block, size_t size) {
  (void)size;
  give(block);
}

void croft_free_aligned_sized(void *block, size_t alignment, size_t size) {
  (void)alignment, (void)size;
  give(block);
}
