#include "alloc/thread/heap_cache.h"

#include "alloc/thread/drain.h"
#include "alloc/thread/registry.h"

/* A cache costs about as much to make and destroy as it saves in this many calls. */
enum { CALLS_TO_EARN = 8 };

static Cache *earn(Heap *heap) {
  Cache **place = &heap->caches[local.cache->heap_place];
  Cache *none = (Cache *)&no_cache;
  if (!local_has_cache() || load_relaxed(place) != none || load_relaxed(&heap->walkers) != 0 ||
      __atomic_add_fetch(&heap->calls, 1, __ATOMIC_RELAXED) < CALLS_TO_EARN) {
    return NULL;
  }
  Cache *cache = registry_add_heap_cache(&heap->arena);
  if (cache != NULL && !__atomic_compare_exchange_n(place, &none, cache, false, __ATOMIC_SEQ_CST,
                                                    __ATOMIC_RELAXED)) {
    registry_destroy(cache);
    return NULL;
  }
  return cache;
}

Cache *heap_cache_acquire(Heap *heap) {
  Cache *cache = heap_cache(heap);
  cache = cache != NULL ? cache : earn(heap);
  if (cache == NULL) {
    return NULL;
  }
  cache_lock(cache);
  if (__atomic_load_n(&heap->walkers, __ATOMIC_SEQ_CST) != 0 || arena_room(&heap->arena, 0) == 0) {
    cache_unlock(cache);
    return NULL;
  }
  if (cache->seen < local.cache->seen) {
    store_relaxed(&cache->seen, local.cache->seen);
    cache_age(cache);
  }
  return cache;
}

void heap_cache_drain(Heap *heap) {
  Cache *chain = NULL;
  for (size_t i = 0; i < HEAP_CACHES; i++) {
    Cache *cache = __atomic_load_n(&heap->caches[i], __ATOMIC_SEQ_CST);
    if (cache != &no_cache) {
      cache_lock(cache);
      if (cache->room_bytes != 0) {
        cache->next_drained = chain;
        chain = cache;
      } else {
        cache_unlock(cache);
      }
    }
  }
  drain_chain(chain);
}
