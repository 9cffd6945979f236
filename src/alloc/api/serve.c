#include "alloc/api/serve.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/idle.h"
#include "alloc/arena/mapping.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/purge/reclaim.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"

#include <errno.h>
#include <string.h>

size_t alloc_mapping_from;

bool alloc_wants_mapping(const Arena *arena, size_t size, size_t from) {
  size_t named = load_relaxed(&alloc_mapping_from);
  if (named != 0 || size >= MAPPING_ALWAYS_FROM) {
    return size >= named;
  }
  return size >= from && !idle_expects_reuse(arena->heap, size);
}

/* A fresh mapping needs no clearing, so a very large calloc always gets one. */
static bool belongs_in_mapping(const Arena *arena, Request request) {
  return request_alignment(request) > HUGE_PAGE ||
         (request.zeroed && request.size >= MAPPING_FROM &&
          load_relaxed(&alloc_mapping_from) == 0) ||
         alloc_wants_mapping(arena, request.size, MAPPING_FROM);
}

static void *cleared(void *block, Request request) {
  return block != NULL && request.zeroed ? memset(block, 0, request.size) : block;
}

/* `cache` is locked, or NULL. */
static void *take(Arena *arena, Cache *cache, Request request) {
  void *block = NULL;
  if (request.size > SLAB_MAX) {
    if (cache != NULL && request.size <= CLASS_MAX) {
      block =
          cleared(cache_take(cache, class_of(request.size), request_alignment(request)), request);
    }
    if (block == NULL) {
      block = unlikely(belongs_in_mapping(arena, request)) ? mapping_create(arena, request, false)
                                                           : extent_take(arena, request);
    }
    return block;
  }
  SizeClass size_class = class_of(request.size);
  if (unlikely(mixed_serves(arena, size_class)) && request_alignment(request) <= MIXED_GRANULE &&
      (cache == NULL || cache->bins[size_class].room == 0)) {
    block = mixed_take(size_class);
  }
  if (block == NULL && cache != NULL) {
    block = cache_take(cache, size_class, 1);
  }
  if (block == NULL && slab_take(arena, size_class, &block, 1, request.replaces) != 0) {
    key_clear(block);
  }
  return cleared(block, request);
}

static void *take_from(Heap *heap, Request request) {
  if (likely(heap == NULL)) {
    return take(registry_arena(request.size), local_has_cache() ? local.cache : NULL, request);
  }
  Cache *cache = request.size <= SLAB_MAX ? heap_cache_acquire(heap) : NULL;
  void *block = take(&heap->arena, cache, request);
  if (cache != NULL) {
    cache_unlock(cache);
  }
  return block;
}

/* Free memory may be waiting in caches, or as pages and address space that do not fit. */
static COLD void *take_after_reclaiming(Heap *heap, Request request) {
  if (heap != NULL) {
    heap_cache_drain(heap);
    void *block = take(&heap->arena, NULL, request);
    if (block != NULL || arena_room(&heap->arena, request.replaces) < rounded_size(request.size)) {
      return block;
    }
  }
  if (local.depth == 1) {
    reclaim_all(0);
    source_unmap_free(&page_source);
  }
  return take(heap != NULL ? &heap->arena : registry_arena(request.size), NULL, request);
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
    block = likely(block != NULL) ? block : take_after_reclaiming(heap, request);
    gate_leave();
    upkeep_after_miss();
    background_start();
  } else {
    block = mapping_create_unlocked(request);
  }
  if (unlikely(block == NULL)) {
    errno = ENOMEM;
  }
  return block;
}
