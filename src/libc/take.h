/* Calls for every kind of request, which fold to a fast path where their arguments are known. */
#pragma once

#include "alloc/api/alloc.h"
#include "alloc/api/realloc.h"

/* `heap` is NULL for the default heap, and `alignment` is a power of two. */
ALWAYS_INLINE void *take_plainly(Heap *heap, size_t size, size_t alignment, bool zeroed) {
  if (heap != NULL) {
    return alloc_in_heap(heap, size, alignment, zeroed);
  }
  if (alignment <= ALIGNMENT) {
    return zeroed ? alloc_zeroed(size) : alloc_malloc(size);
  }
  if (zeroed && size > SLAB_MAX) { /* Fresh pages need no clearing. */
    return alloc_request(NULL, request_of(size, alignment, true));
  }
  void *block = alloc_aligned(alignment, size);
  return zeroed && block != NULL ? memset(block, 0, size) : block;
}

/* `block` may be NULL only with the natural alignment. */
ALWAYS_INLINE void *resize_plainly(void *block, size_t size, size_t alignment) {
  return alignment <= ALIGNMENT ? alloc_realloc(block, size)
                                : alloc_realloc_aligned(NULL, block, size, alignment);
}
