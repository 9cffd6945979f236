/* A page heap: free memory that is still resident, as extents that coalesce. Slabs and larger
   blocks are both cut from it, by good fit. A page belongs to one page heap as a whole. */
#pragma once

#include "alloc/base/page_map.h"
#include "pages/retention.h"

enum {
  PAGE_HEAPS_MAX = 128,
  /* Free extents are listed by size, sixteen lists a doubling from a page to a GiB. */
  FIT_LISTS = 18 * 16,
  FIT_WORDS = (FIT_LISTS + 63) / 64,
};

/* The lock guards everything. The counters may be read without it. */
typedef struct PageHeap {
  _Alignas(CACHE_LINE) Lock lock;
  size_t visits; /* times that the lock was taken */
  size_t idle;   /* bytes of whole system pages in the free extents */
  size_t
      quota; /* anyone, atomically: how large `idle` may grow before the allowance is consulted */
  ptrdiff_t debt; /* anyone, atomically: grows when other page heaps take from this one */
  size_t growing; /* threads that are fetching more for it, without the lock */
  Retention retention;
  /* In both, the first index says whether the extents hold a whole system page. */
  uint64_t filled[2][FIT_WORDS];
  PageId lists[2][FIT_LISTS];
  /* Bytes out in extents, by class from SLAB_CLASSES_END to CLASS_UNCACHED. */
  size_t extent_bytes[CLASS_UNCACHED + 1 - SLAB_CLASSES_END];
} PageHeap;

extern HIDDEN PageHeap page_heaps[PAGE_HEAPS_MAX];

/* Anyone, atomically. Only the first `page_heap_count` have ever been used. */
extern HIDDEN size_t page_heap_count;
extern HIDDEN bool page_heap_is_over_quota;

#define FOR_EACH_PAGE_HEAP(heap)                                                                   \
  for (PageHeap * (heap) = page_heaps; (heap) < page_heaps + load_acquire(&page_heap_count);       \
       (heap)++)

typedef struct Extent {
  Position start, end;
} Extent;

static inline Extent extent_of_run(Run run) {
  return (Extent){run.first * PAGE, run.end * PAGE};
}

static inline void page_heap_lock(PageHeap *heap) {
  lock_acquire(&heap->lock);
  counter_add(&heap->visits, 1);
}

static inline void page_heap_unlock(PageHeap *heap) {
  lock_release(&heap->lock);
}

/* The rest need the lock. Sizes are multiples of EXTENT_UNIT, and what is taken is a page at least.
 */

/* Where `size` bytes have been cut out, or zero. */
Position page_heap_take(PageHeap *heap, size_t size, size_t alignment);

/* Cuts `size` bytes at `start` out of this free extent. Returns `start`, or zero if they overrun.
 */
Position page_heap_take_at(PageHeap *heap, Extent free, Position start, size_t size);

/* Adds free memory, and returns the free extent that it has become part of. */
Extent page_heap_give(PageHeap *heap, Extent extent);

/* The free extent that starts where an extent in use ends. It is empty if there is none. */
Extent page_heap_free_at(const PageHeap *heap, Position start);

/* The largest free extent that holds a whole system page, or nearly so. It may be empty. */
Extent page_heap_largest(const PageHeap *heap);

/* Cuts whole system pages out of that extent: at least `least` bytes or none, and about `most`. */
Run page_heap_take_idle(PageHeap *heap, size_t least, size_t most);

/* The bytes of whole system pages in an extent. */
size_t extent_idle_bytes(Extent extent);
