/* A page heap: an arena's free memory that is still resident, as extents that coalesce. Slabs and
   larger blocks are both cut from it, by good fit. A page belongs to one page heap as a whole. */
#pragma once

#include "alloc/base/page_map.h"

enum {
  /* Free extents are listed by size, sixteen lists a doubling from a page to a GiB. */
  FIT_LISTS = 18 * 16,
  FIT_WORDS = (FIT_LISTS + 63) / 64,
};

/* Its arena's lock guards it. The counters and `filled` may be read without. */
typedef struct PageHeap {
  uint8_t tag; /* fixed: what its free extents have in `free_in` */
  size_t idle; /* bytes of whole system pages in the free extents */
  /* In both, the first index says whether the extents hold a whole system page. */
  uint64_t filled[2][FIT_WORDS];
  PageId lists[2][FIT_LISTS];
  /* Bytes out in extents, by class from SLAB_CLASSES_END to CLASS_UNCACHED. */
  size_t extent_bytes[CLASS_UNCACHED + 1 - SLAB_CLASSES_END];
  size_t in_extents; /* their sum */
} PageHeap;

typedef struct Extent {
  Position start, end;
} Extent;

static inline Extent extent_of_run(Run run) {
  return (Extent){run.first * PAGE, run.end * PAGE};
}

static inline size_t extent_length(Extent extent) {
  return excess_of(extent.end, extent.start);
}

/* Sizes are multiples of EXTENT_UNIT, and what is taken is a page at least. */

/* The free extent that best fits `size` bytes at this alignment. It is empty if there is none. */
Extent page_heap_find(const PageHeap *heap, size_t size, size_t alignment);

/* Takes `part` out of this free extent. */
void page_heap_cut(PageHeap *heap, Extent free, Extent part);

/* Adds free memory, and returns the free extent that it has become part of. */
Extent page_heap_give(PageHeap *heap, Extent extent);

/* Memory that was cut out together tends to return together. This adds an extent to *joined if they
   touch, and otherwise gives that in its place. End with an empty extent. */
static inline void page_heap_give_joined(PageHeap *heap, Extent *joined, Extent extent) {
  if (extent.start == joined->end) {
    joined->end = extent.end;
  } else if (extent.end == joined->start) {
    joined->start = extent.start;
  } else {
    if (joined->start != joined->end) {
      page_heap_give(heap, *joined);
    }
    *joined = extent;
  }
}

/* The free extent that starts where an extent in use ends. It is empty if there is none. */
Extent page_heap_free_at(const PageHeap *heap, Position start);

/* The largest free extent that holds a whole system page, or nearly so. It may be empty. */
Extent page_heap_largest(const PageHeap *heap);

/* Cuts the whole `unit`s out of that, if they are at least so many bytes. */
Run page_heap_take_idle(PageHeap *heap, size_t least, size_t unit);

/* Whether that may succeed. It needs no lock. */
bool page_heap_may_have(const PageHeap *heap, size_t least);

/* The bytes of whole system pages in an extent. */
size_t extent_idle_bytes(Extent extent);
