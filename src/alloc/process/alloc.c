/* Allocating and freeing, past the fast paths. */
#include "alloc/process/alloc.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/idle.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/process/foreign.h"
#include "alloc/process/reclaim.h"
#include "alloc/process/upkeep.h"
#include "alloc/thread/registry.h"

#include <errno.h>

/* A thread that only frees looks at the clock after this many slow frees. */
enum { FREES_AN_INTERVAL = 64 };

size_t alloc_mapping_from;
size_t alloc_fast_limit = CLASS_MAX + 1;

/* Anyone, atomically: linked through their first words. */
static void *deferred;

bool alloc_wants_mapping(const Arena *arena, size_t size, size_t from) {
  size_t named = load_relaxed(&alloc_mapping_from);
  if (named != 0 || size >= MAPPING_ALWAYS_FROM) {
    return size >= named;
  }
  return size >= from && !idle_expects_reuse(arena->heap, size);
}

/* A fresh mapping needs no clearing, so a very large calloc always gets one. */
static bool belongs_in_mapping(const Arena *arena, Request request) {
  return request.alignment > HUGE_PAGE ||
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
      block = cleared(cache_take(cache, class_of(request.size), request.alignment), request);
    }
    if (block == NULL) {
      block = unlikely(belongs_in_mapping(arena, request)) ? mapping_create(arena, request, false)
                                                           : extent_take(arena, request);
    }
    return block;
  }
  SizeClass size_class = class_of(request.size);
  if (unlikely(mixed_serves(arena, size_class)) && request.alignment <= MIXED_GRANULE &&
      (cache == NULL || cache->bins[size_class].room == 0)) {
    block = mixed_take(arena, size_class);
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
    return take(registry_arena(), local_has_cache() ? local.cache : NULL, request);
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
  return take(heap != NULL ? &heap->arena : registry_arena(), NULL, request);
}

void *alloc_request(Heap *heap, Request request) {
  void *block = NULL;
  if (unlikely(request.size > PTRDIFF_MAX)) {
    errno = ENOMEM;
    return NULL;
  }
  registry_attach();
  if (request.size > CLASS_MAX || local.countdown <= 0) {
    upkeep_after_interval();
    if (heap == NULL && request.size <= CLASS_MAX && request.alignment == 1 && local_has_cache() &&
        bin_pop(&local.cache->bins[class_of(request.size)], &block)) {
      background_notify();
      return cleared(block, request);
    }
  }
  if (likely(gate_enter_with(heap == NULL))) {
    block = take_from(heap, request);
    block = likely(block != NULL) ? block : take_after_reclaiming(heap, request);
    gate_leave();
    upkeep_after_miss();
  } else {
    block = mapping_create_unlocked(request);
  }
  if (unlikely(block == NULL)) {
    errno = ENOMEM;
  }
  return block;
}

void *alloc_slowly(size_t size) {
  return alloc_request(NULL, (Request){size, 1, false, 0});
}

static void defer(void *block) {
  void *next = load_relaxed(&deferred);
  do {
    *(void **)block = next;
  } while (!__atomic_compare_exchange_n(&deferred, &next, block, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
}

void alloc_free_deferred(void) {
  void *block = load_relaxed(&deferred) != NULL
                    ? __atomic_exchange_n(&deferred, NULL, __ATOMIC_ACQUIRE)
                    : NULL;
  while (block != NULL) {
    void *next = *(void **)block;
    alloc_free_slowly(block);
    block = next;
  }
}

static void give_to_class(void *block, SizeClass size_class, Heap *heap) {
  Cache *cache = heap != NULL ? heap_cache_acquire(heap) : local_has_cache() ? local.cache : NULL;
  if (unlikely(cache == NULL)) {
    key_set(block);
    cache_give_back(size_class, &block, 1);
    return;
  }
  cache_put(cache, size_class, block);
  if (heap != NULL) {
    cache_unlock(cache);
  }
}

ALWAYS_INLINE bool enter_to_free(void *block) {
  registry_attach();
  if (unlikely(!gate_try_enter())) {
    defer(block);
    return false;
  }
  return true;
}

ALWAYS_INLINE void leave_after_free(size_t size) {
  gate_leave();
  upkeep_after_miss();
  if (++local.misses % FREES_AN_INTERVAL == 0 || size > CLASS_MAX) {
    upkeep_after_frees();
    if (local.depth == 0 && load_relaxed(&gate_state) == GATE_OPEN) {
      alloc_free_deferred();
    }
  }
}

void alloc_free_overflowing(void *block, SizeClass size_class) {
  if (enter_to_free(block)) {
    give_to_class(block, size_class, NULL);
    leave_after_free(0);
  }
}

void alloc_free_slowly(void *block) {
  Found found = lookup(block, "free");
  if (found.form == FORM_FOREIGN) {
    foreign_free(block);
    return;
  }
  if (!enter_to_free(block)) {
    return;
  }
  if (found.size_class != CLASS_NONE) {
    give_to_class(block, found.size_class, found.arena->is_private ? (Heap *)found.arena : NULL);
  } else if (found.form == FORM_MIXED) {
    mixed_give(block);
  } else if (found.form == FORM_EXTENT) {
    extent_give(&block, 1);
  } else if (!mapping_destroy(found.mapping)) {
    misuse_freed_block(block, "free");
  }
  leave_after_free(found.size);
}

/* The fast path again, for a first-class heap's slab. */
void alloc_free_indirect(void *block, PageEntry entry) {
  if (likely(entry_class(entry) == CLASS_INDIRECT)) {
    uint32_t offset = entry_offset(entry, block);
    const Page *slab = page_in(page_source.space.ranges, (char *)block - offset);
    Cache *cache = slab->arena > METADATA_ARENA ? heap_cache((Heap *)arenas[slab->arena]) : NULL;
    if (likely(cache != NULL && class_starts_block(slab->size_class, offset) &&
               !key_is_set(block) && bin_push(&cache->bins[slab->size_class], block))) {
      return;
    }
  }
  alloc_free_slowly(block);
}

size_t alloc_usable_size(const void *block) {
  size_t size = alloc_plain_size(block);
  if (likely(size != 0) || block == NULL) {
    return size;
  }
  Found found = lookup(block, "malloc_usable_size");
  return found.form != FORM_FOREIGN ? found.size : foreign_usable_size(block);
}

size_t alloc_good_size(size_t size) {
  return size <= PTRDIFF_MAX ? rounded_size(size) : size;
}

size_t alloc_trim(size_t keep) {
  registry_attach();
  gate_enter();
  size_t gone = local.depth == 1 ? reclaim_all(keep) : 0;
  gate_leave();
  return gone;
}
