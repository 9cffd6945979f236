/* Allocating and freeing, past the fast paths. */
#include "alloc/api/alloc.h"

#include "alloc/api/foreign.h"
#include "alloc/api/heap.h"
#include "alloc/api/observed.h"
#include "alloc/arena/extent.h"
#include "alloc/observe/guard.h"
#include "alloc/observe/recording.h"
#include "alloc/observe/sampling.h"
#include "alloc/purge/reclaim.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"

/* A thread that only frees looks at the clock after this many slow frees. */
enum { FREES_AN_INTERVAL = 64 };

/* One in so many gives pages back however lately that was done, which keeps up with any program. */
enum { FREES_A_STEP = 16 };

/* Anyone, atomically: linked through their first words. */
static void *deferred;

void *alloc_request(Heap *heap, Request request) {
  return alloc_is_observed() ? observed_allocate(heap, request) : alloc_serve(heap, request);
}

void *alloc_slowly(size_t size) {
  return alloc_request(NULL, request_of(size, 1, false));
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
    give_block(block);
    return;
  }
  cache_put(cache, size_class, block);
  if (heap != NULL) {
    cache_unlock(cache);
  }
}

/* A first-class heap's block cannot be put off, since the heap may be destroyed meanwhile. */
ALWAYS_INLINE bool enter_to_free(void *block, bool may_defer) {
  registry_attach();
  if (unlikely(!gate_enter_with(may_defer))) {
    defer(block);
    return false;
  }
  return true;
}

ALWAYS_INLINE void leave_after_free(size_t size) {
  gate_leave();
  upkeep_after_miss(size, local.misses % FREES_A_STEP != 0);
  if (++local.misses % FREES_AN_INTERVAL == 0 || size > CLASS_MAX) {
    upkeep_after_frees();
    if (local.depth == 0 && load_relaxed(&gate_state) == GATE_OPEN) {
      alloc_free_deferred();
    }
  }
}

/* The caller says the class, since the page's entry loses it if the slab becomes mixed pages
 * meanwhile. */
void alloc_free_overflowing(void *block, ScaledClass scaled_class) {
  if (enter_to_free(block, true)) {
    give_to_class(block, (SizeClass)(scaled_class / CLASS_SCALE), NULL);
    leave_after_free(0);
  }
}

ALWAYS_INLINE void free_slowly(void *block, bool caches_extents) {
  Found found = lookup(block, "free");
  if (found.form == FORM_FOREIGN) {
    foreign_free(block);
    return;
  }
  if (!enter_to_free(block, !found.arena->is_private ||
                                (Heap *)found.arena == load_relaxed(&watch.heap))) {
    return;
  }
  bool was_sampled = observed_may_be_sample(found) && sampling_remove(block).block != 0;
  if (found.size_class != CLASS_NONE && (caches_extents || found.form != FORM_EXTENT)) {
    give_to_class(block, found.size_class, found.arena->is_private ? (Heap *)found.arena : NULL);
  } else if (found.form == FORM_MIXED && local_has_cache()) {
    cache_put_mixed(local.cache, block, found.size);
  } else if (found.form != FORM_MAPPING) {
    give_block(block);
  } else if (!mapping_destroy(found.mapping)) {
    misuse_freed_block(block, "free");
  }
  leave_after_free(found.size);
  if (unlikely(was_sampled) && watch.is_recording) {
    recording_poll();
  }
}

void alloc_free_slowly(void *block) {
  unlikely(guard_owns(block)) ? guard_free(block) : free_slowly(block, true);
}

void alloc_free_outgrown(void *block) {
  free_slowly(block, false);
}

/* The fast path again, for a first-class heap's blocks. NULL comes here if the caller read the main
   range as that was being opened. */
void alloc_free_indirect(void *block) {
  if (unlikely(block == NULL)) {
    return;
  }
  const Range *range = alloc_pages.space.ranges;
  PageEntry entry = entry_read(entry_in(range, block));
  uint32_t offset = entry_offset(entry, block);
  bool is_slab = entry.scaled_class == CLASS_INDIRECT * CLASS_SCALE;
  if (likely(is_slab) || (entry_class(entry) == CLASS_UNCACHED && offset == 0)) {
    const Page *page = page_in(range, (char *)block - offset);
    Cache *cache = page->arena > METADATA_ARENA ? heap_cache((Heap *)arenas[page->arena]) : NULL;
    SizeClass size_class = likely(is_slab) ? page->size_class : extent_class(page);
    if (likely(cache != NULL && class_starts_block(size_class, offset) && !key_is_set(block) &&
               bin_push(&cache->bins[size_class], block))) {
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
  guard_allow_slack();
  return size <= PTRDIFF_MAX ? rounded_size(size) : size;
}

size_t alloc_trim(size_t keep, bool is_thorough) {
  registry_attach();
  heap_sweep(SIZE_MAX);
  gate_enter();
  size_t gone = local.depth != 1 ? 0
                : is_thorough    ? reclaim_all(keep)
                                 : reclaim_unless_repeated(keep);
  gate_leave();
  return gone;
}
