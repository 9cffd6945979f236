#include "alloc/api/serve.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/mapping.h"
#include "alloc/arena/refill.h"
#include "alloc/purge/reclaim.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"
#include "pages/chunks.h"
#include "pages/purge.h"

#include <errno.h>
#include <string.h>

size_t alloc_mapping_threshold(size_t usual) {
  size_t named = load_relaxed(&options.mmap_threshold);
  return named != OPTION_AUTO ? clamp_size(named, MAPPING_NEVER_BELOW, MAPPING_ALWAYS_FROM) : usual;
}

bool alloc_wants_mapping(size_t size, size_t from) {
  return unlikely(size >= alloc_mapping_threshold(from)) &&
         (size >= alloc_mapping_threshold(MAPPING_ALWAYS_FROM) ||
          !pages_expect_reuse(&alloc_pages, size));
}

/* A fresh mapping needs no clearing, so a very large calloc always gets one. */
static bool belongs_in_mapping(Request request) {
  return request_alignment(request) > HUGE_PAGE ||
         (request.size >= MAPPING_NEVER_BELOW &&
          ((request.zeroed && request.size >= alloc_mapping_threshold(MAPPING_FROM)) ||
           alloc_wants_mapping(request.size, MAPPING_FROM)));
}

static void *cleared(void *block, Request request) {
  return block != NULL && request.zeroed ? memset(block, 0, request.size) : block;
}

/* `cache` is locked, or NULL. */
ALWAYS_INLINE void *take(ArenaChoice *choice, Cache *cache, Request request) {
  void *block = cache != NULL && request.size <= CLASS_MAX ? cache_take(cache, request) : NULL;
  if (block != NULL) {
    return cleared(block, request);
  }
  if (request.size > SLAB_MAX) {
    return likely(!belongs_in_mapping(request)) ? extent_take(choice, request)
           : request.may_grow                   ? mapping_create(choice->arena, request)
                                                : NULL;
  }
  if (cache == NULL || cache->bins[class_of(request.size)].count != 0) {
    block = refill_take(choice, request, 1).head;
  }
  if (block != NULL) {
    key_clear(block);
  }
  return cleared(block, request);
}

static NOINLINE void *take_uncommonly(Heap *heap, Request request) {
  if (heap == NULL) {
    return take(&(ArenaChoice){.arena = &arena_shared(0)->arena}, NULL, request);
  }
  Cache *cache = request.size <= CLASS_MAX ? heap_cache_acquire(heap) : NULL;
  void *block = take(&(ArenaChoice){.arena = &heap->arena}, cache, request);
  if (cache != NULL) {
    cache_unlock(cache);
  }
  return block;
}

static void *take_from(Heap *heap, Request request) {
  return likely(heap == NULL && local_has_cache())
             ? take(&local.cache->choice, local.cache, request)
             : take_uncommonly(heap, request);
}

/* Free memory may be waiting in caches, or as pages and address space that do not fit. A thread
   that is inside the gate twice may hold a lock, and so leaves those alone. */
static NOINLINE void *take_by_growing(Heap *heap, Request request) {
  if (local.depth == 1) {
    reclaim_before_growth(request.size);
  }
  void *block = request.size <= SLAB_MAX ? take_from(heap, request) : NULL;
  request.may_grow = true;
  block = block != NULL ? block : take_from(heap, request);
  if (block == NULL && heap != NULL) {
    heap_cache_drain(heap);
    block = take_from(heap, request);
    if (arena_room(&heap->arena, request.replaces) < rounded_size(request.size)) {
      return block;
    }
  }
  if (block == NULL && local.depth == 1) {
    reclaim_all(0);
    chunks_unmap_clean(&alloc_pages);
    block = take_from(heap, request);
  }
  return block;
}

void *alloc_serve(Heap *heap, Request request) {
  void *block = NULL;
  if (unlikely(request.size > PTRDIFF_MAX)) {
    errno = ENOMEM;
    return NULL;
  }
  registry_attach();
  if (request.size > CLASS_MAX || local.countdown <= 0) {
    upkeep_after_interval();
    if (heap == NULL && request.size <= CLASS_MAX && request_alignment(request) == 1 &&
        local_has_cache() && bin_pop(&local.cache->bins[class_of(request.size)], &block)) {
      background_thread_notify();
      return cleared(block, request);
    }
  }
  if (likely(gate_enter_with(heap == NULL))) {
    block = take_from(heap, request);
    block = likely(block != NULL) ? block : take_by_growing(heap, request);
    gate_leave();
    upkeep_after_miss(request.size, true);
    background_start();
  } else {
    block = mapping_create_unlocked(request);
  }
  if (unlikely(block == NULL)) {
    errno = ENOMEM;
  }
  return block;
}
