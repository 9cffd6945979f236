/* A first-class heap: a private arena, and the caches that threads earn for it by use. */
#pragma once

#include "alloc/thread/local.h"

typedef struct croft_heap {
  Arena arena;
  Cache *caches[HEAP_CACHES]; /* each is set once, atomically, in place of no_cache */
  uint32_t calls;             /* anyone, atomically: slow ones, until caches are earned */
  uint32_t walkers;           /* anyone, atomically: while there are any, no cache gets room */
  struct croft_heap *next_abandoned; /* the lock in heap.c */
} Heap;

/* This thread's cache for the heap, or NULL. */
ALWAYS_INLINE Cache *heap_cache(Heap *heap) {
  Cache *cache = load_acquire(&heap->caches[local.cache->heap_place]);
  return likely(cache->owner == local.cache) ? cache : NULL;
}

/* The rest are called inside the gate. */

/* The same, made if it is due, and locked. NULL too while the heap's blocks must not be cached. */
Cache *heap_cache_acquire(Heap *heap);

/* Empties all of the heap's caches. */
void heap_cache_drain(Heap *heap);
