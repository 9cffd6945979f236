/* A first-class heap: a private arena, and the caches that threads earn for it by use. */
#pragma once

#include "alloc/thread/local.h"

/* A thread may have the cache at its own place only. One that finds that taken goes without. */
enum { HEAP_CACHES = 16 };

typedef struct croft_heap {
  Arena arena;
  Cache *caches[HEAP_CACHES]; /* each is set once, atomically, in place of no_cache */
  uint32_t calls;             /* anyone, atomically: slow ones, until caches are earned */
  uint32_t walkers;           /* anyone, atomically: while there are any, no cache gets room */
  struct croft_heap *next_abandoned; /* the lock in heap.c */
} Heap;

ALWAYS_INLINE Cache **heap_cache_place(Heap *heap, const Cache *own) {
  return &heap->caches[(uintptr_t)own / CACHE_LINE * 0x9e3779b97f4a7c15 >> 60];
}

_Static_assert(HEAP_CACHES == 1 << (64 - 60), "the hash names a place");

/* This thread's cache for the heap, or NULL. */
ALWAYS_INLINE Cache *heap_cache(Heap *heap) {
  Cache *cache = load_acquire(heap_cache_place(heap, local.cache));
  return likely(cache->owner == local.cache) ? cache : NULL;
}

/* The rest are called inside the gate. */

/* The same, made if it is due, and locked. NULL too while the heap's blocks must not be cached. */
Cache *heap_cache_acquire(Heap *heap);

/* Empties all of the heap's caches. */
void heap_cache_drain(Heap *heap);
