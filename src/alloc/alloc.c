/* Allocating and freeing, past the fast paths. */
#include "alloc/alloc.h"

#include "alloc/heap.h"
#include "alloc/locate.h"
#include "alloc/mappings.h"
#include "alloc/obtain.h"
#include "alloc/threads.h"

#include <errno.h>
#include <string.h>

Tuning alloc_tuning = {MAPPED_MIN, SHARED_ARENAS_MAX};

/* Below this, clearing a block costs less than finding out which of its pages are fresh. */
enum { CLEARED_BLINDLY_MAX = 2 * PAGE };

static void *take_from_cache(size_t request) {
  Cache *cache = threads_cache();
  if (cache == NULL) {
    return NULL;
  }
  size_t size =
      request <= SMALL_MAX ? align_up(max_size(request, 1), ALIGNMENT) : medium_size(request);
  SizeClass size_class = request <= SMALL_MAX ? small_class(size) : medium_class(size);
  return size <= cache->size[size_class] && !stock_is_empty(cache, size_class)
             ? stock_pop(cache, size_class)
             : cache_refill_and_take(cache, size_class, size);
}

void *alloc_slowly(size_t request) {
  void *block = request <= CACHED_MAX - HEADER ? take_from_cache(request) : NULL;
  return block != NULL ? block : obtain(threads_arena(), request, ALIGNMENT, false);
}

void *alloc_calloc(size_t count, size_t size) {
  size_t request = 0;
  if (unlikely(__builtin_mul_overflow(count, size, &request))) {
    errno = ENOMEM;
    return NULL;
  }
  void *block = alloc_cached(request);
  if (unlikely(block == NULL)) {
    if (request > CLEARED_BLINDLY_MAX) {
      return obtain(threads_arena(), request, ALIGNMENT, true);
    }
    block = alloc_slowly(request);
  }
  return likely(block != NULL) ? memset(block, 0, request) : NULL;
}

/* A block near the top of the stock that happens to be aligned: one that such a call gave out. */
static void *take_aligned_from_stock(Cache *cache, size_t alignment, size_t size) {
  enum { PROBES = 8 };
  SizeClass size_class = medium_class(size);
  if (size > cache->size[size_class]) {
    return NULL;
  }
  Block *previous = NULL;
  Block *block = cache->first[size_class];
  for (int probe = 0; probe < PROBES && !is_misaligned(block); probe++) {
    if (((uintptr_t)block & (alignment - 1)) == 0) {
      if (previous != NULL) {
        block_link(previous, block_next(block));
        block_link(block, cache->first[size_class]);
        cache->first[size_class] = block;
      }
      return stock_pop(cache, size_class);
    }
    previous = block;
    block = block_next(block);
  }
  return NULL;
}

void *alloc_aligned(size_t alignment, size_t request) {
  if (alignment <= ALIGNMENT) {
    return alloc_malloc(request);
  }
  if (fits_a_slab(request, alignment)) {
    return alloc_malloc(align_up(max_size(request, 1), alignment));
  }
  if (request <= CACHED_MAX - HEADER) {
    size_t size = max_size(medium_size(request), MEDIUM_MIN);
    void *block = take_aligned_from_stock(thread_cache, alignment, size);
    if (block != NULL) {
      return block;
    }
  }
  return obtain(threads_arena(), request, alignment, false);
}

static void follow_up_collapse(void) {
  if (unlikely(load_relaxed(&arenas_have_collapsed))) {
    store_relaxed(&arenas_have_collapsed, false);
    gather_stranded_blocks();
  }
}

void alloc_free_overflowing(Block *block, SizeClass size_class, size_t size) {
  Cache *cache = thread_cache;
  cache->room[size_class] = 0;
  cache_put(cache, size_class, block, size_class <= SMALL_CLASSES ? small_size(size_class) : size);
  follow_up_collapse();
}

void alloc_free_uncached(void *block) {
  arena_give_medium(arena_at(supply_pages.space.ranges, block), block);
  cache_rebudget(thread_cache);
  follow_up_collapse();
}

void alloc_free_slowly(void *block) {
  Located located = locate(block, "free");
  if (located.form == FORM_FOREIGN) {
    foreign_free(block);
    return;
  }
  if (located_in_heap(located)) {
    heap_free(block, located);
    return;
  }
  Cache *cache = threads_cache();
  if (cache != NULL && located.form != FORM_MAPPED && located.size <= CACHED_MAX) {
    SizeClass size_class =
        located.form == FORM_SMALL ? small_class(located.size) : medium_class(located.size);
    cache_put(cache, size_class, block, located.size);
    return;
  }
  relinquish(block, located);
}

size_t alloc_usable_size(const void *block) {
  size_t usable = alloc_plain_usable_size(block);
  if (likely(usable != 0) || block == NULL) {
    return usable;
  }
  Located located = locate(block, "malloc_usable_size");
  return located.form != FORM_FOREIGN ? located_usable_size(located) : foreign_usable_size(block);
}

size_t alloc_good_size(size_t request) {
  if (request > PTRDIFF_MAX) {
    return request;
  }
  if (request <= SMALL_MAX) {
    return align_up(max_size(request, 1), ALIGNMENT);
  }
  return medium_size(request) < MAPPED_MIN ? medium_size(request) - HEADER : request;
}
