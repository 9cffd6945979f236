/* Blocks over a page, each an extent of its arena's page heap. Call these with no lock held, unless
   noted. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"

/* The class under which a cache may take an extent in use, or CLASS_UNCACHED. A private arena's are
   all marked as that, since they must not reach a thread's own cache. */
static inline SizeClass extent_class(const Page *page) {
  return page->size <= CLASS_MAX && page->size == rounded_size(page->size) ? class_of(page->size)
                                                                           : CLASS_UNCACHED;
}

/* NULL if there is no memory. */
void *extent_take(ArenaChoice *choice, Request request);

/* Returns a block to its page heap, by way of *joined. The arena is locked. */
void extent_give(Arena *arena, Position start, const Page *page, Extent *joined);

/* Gives a block a new size over a page, if it can stay where it is. */
bool extent_resize(void *block, size_t size);
