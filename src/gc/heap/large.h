/* Large objects, each of which has a block of its own. Everything here needs the heap lock. */
#pragma once

#include "gc/heap/heap.h"

/* Nothing larger can be mapped, and sums of such sizes cannot overflow. */
#define LARGEST_OBJECT (MAX_PAGES * PAGE)

/* What a request takes. An impossible size stays impossible. */
static inline size_t size_with_padding(size_t request) {
  return min_size(request, LARGEST_OBJECT + 1) + classes.padding;
}

static inline size_t pages_for(size_t size) {
  return align_up(size, PAGE) / PAGE;
}

/* A new object, or NULL. It is cleared if its kind is, or if `clear` says so, and the lock is let
   go meanwhile. */
void *large_take(size_t size, size_t alignment, unsigned size_class, unsigned kind, bool clear);

/* Gives an object `size` bytes where it lies. False if the pages after it are taken. */
bool large_resize(Cell object, size_t size);
