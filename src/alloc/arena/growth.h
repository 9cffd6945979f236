/* Cuts memory from a page heap, which turns to the page layer when nothing fits. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"

/* Adds pages that fit the request, and returns the free extent to cut it from: an empty one if
   there are none. *stale is narrowed to the part of that which may not be zero, and *from
   may be raised to where the cut is to start. */
Extent growth_add(SharedArena *home, Request request, bool is_dense, Extent *stale, Position *from);

/* Returns the request's bytes, or as many multiples of them as fit there, up to `most`. The extent
   is empty if there is no memory. The arena's lock is held, but may be released meanwhile. */
ALWAYS_INLINE Extent growth_cut(SharedArena *home, Request request, size_t most, bool is_dense,
                                Extent *stale) {
  ASSERT(lock_is_held(&home->arena.lock));
  *stale = (Extent){0, SIZE_MAX};
  Position from = 0;
  Extent free = page_heap_find(&home->heap, request.size, request_alignment(request));
  if (unlikely(free.start == free.end)) {
    free = growth_add(home, request, is_dense, stale, &from);
    if (free.start == free.end) {
      return free;
    }
  }
  Position start = align_up(max_size(free.start, from), request_alignment(request));
  size_t count = most > 1 ? min_size(most, (free.end - start) / request.size) : 1;
  Extent part = {start, start + count * request.size};
  page_heap_cut(&home->heap, free, part);
  return part;
}

/* If a crowd of threads is fetching pages for the arena, waits a little for them and returns true.
   They will bring enough for all. The lock is as above. */
bool growth_wait_for_crowd(SharedArena *home);

/* Adds at least `size` bytes of pages at exactly `start`, if those are to be had. The lock is as
   above. */
void growth_extend(SharedArena *home, Position start, size_t size, bool may_grow);
