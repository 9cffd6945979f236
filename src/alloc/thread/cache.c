#include "alloc/thread/cache.h"

#include "alloc/arena/give.h"
#include "alloc/arena/metadata.h"
#include "alloc/arena/refill.h"

#include <string.h>

enum {
  /* How far down a list an aligned request looks. */
  ALIGNED_PROBES = 8,
  /* Freed blocks of mixed pages that wait, to go back under one lock. */
  MIXED_WAITING = 16,
};

const Cache no_cache;

size_t caches_with_room;

void cache_lock_slowly(Cache *cache) {
  do {
    os_nap();
  } while (!cache_try_lock(cache));
}

static void review_budget(Cache *cache) {
  size_t caches = max_size(load_relaxed(&caches_with_room), 1);
  size_t running = caches > 1 ? min_size(os_known_cpus(), caches) : 1;
  cache->budget = cache_budget(pages_held(&alloc_pages) / 100 * load_relaxed(&options.cache),
                               caches, running, pages_headroom(&alloc_pages));
}

Cache *cache_create(Arena *arena) {
  Cache *cache = metadata_take(align_up(sizeof *cache, CACHE_LINE));
  if (cache != NULL) {
    memset(cache, 0, sizeof *cache);
    cache->choice.arena = arena;
    cache->seen = os_coarse_now();
    cache->interval = INTERVAL_LEAST;
  }
  return cache;
}

size_t cache_bytes(const Cache *cache) {
  size_t bytes = load_relaxed(&cache->mixed_bytes);
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    bytes += bin_count(&cache->bins[size_class]) * class_size(size_class);
  }
  return bytes;
}

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block) {
  const Bin *bin = &cache->bins[size_class];
  return chain_holds((Chain){bin->head, bin_count(bin)}, block) || chain_holds(cache->mixed, block);
}

void cache_set_room(Cache *cache, SizeClass size_class, size_t room) {
  ASSERT(load_relaxed(&cache->is_locked));
  size_t before = cache->room_bytes;
  counter_add(&cache->room_bytes, room - cache->rooms[size_class]);
  cache->rooms[size_class] = (uint32_t)room;
  store_relaxed(&cache->bins[size_class].room,
                (uint16_t)class_block_index(size_class, (uint32_t)room));
  if (unlikely((before == 0) != (cache->room_bytes == 0))) {
    __atomic_add_fetch(&caches_with_room, before == 0 ? 1 : SIZE_MAX, __ATOMIC_RELAXED);
  }
}

ALWAYS_INLINE void set_list(Bin *bin, Chain chain) {
  store_relaxed(&bin->head, chain.head);
  store_relaxed(&bin->count, (int32_t)chain.count);
}

/* Cuts off the part of the list that a drain has taken away. */
static COLD void cut_at_floor(Bin *bin) {
  size_t count = bin_count(bin);
  void *last = bin->head;
  for (size_t i = 1; i < count; i++) {
    last = block_checked_next(last);
  }
  if (count != 0) {
    block_link(last, NULL);
  }
  set_list(bin, (Chain){count != 0 ? bin->head : NULL, count});
  store_relaxed(&bin->floor, 0);
}

ALWAYS_INLINE Chain list_of(Bin *bin) {
  if (unlikely(bin->floor != 0)) {
    cut_at_floor(bin);
  }
  return (Chain){bin->head, (size_t)bin->count};
}

/* Gives back the newest blocks, which are the cheapest to walk, until at most `kept` are left. */
static void flush(Bin *bin, size_t kept) {
  Chain list = list_of(bin);
  if (list.count > kept) {
    set_list(bin, give_chain(list, list.count - kept));
  }
}

void cache_flush_mixed(Cache *cache) {
  Chain mixed = cache->mixed;
  if (mixed.count != 0) {
    cache->mixed = (Chain){0};
    store_relaxed(&cache->mixed_bytes, 0);
    give_chain(mixed, SIZE_MAX);
  }
}

static void lower_rooms(Cache *cache) {
  cache_flush_mixed(cache);
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->rooms[size_class] != 0 || cache->bins[size_class].count != 0) {
      cache_set_room(cache, size_class, room_lowered(cache->rooms[size_class]));
      flush(&cache->bins[size_class], cache->bins[size_class].room);
    }
  }
}

void cache_fit_budget(Cache *cache) {
  review_budget(cache);
  while (cache->room_bytes > cache->budget.blocks && cache_bytes(cache) > cache->budget.blocks) {
    lower_rooms(cache);
  }
}

static NOINLINE void cut_back(Cache *cache) {
  size_t peak = load_relaxed(&alloc_pages.recent_peak);
  peak > cache->heap_peak ? cache_fit_budget(cache) : review_budget(cache);
  cache->heap_peak = peak;
  while (cache->room_bytes > cache->budget.room) {
    lower_rooms(cache);
  }
}

/* After each miss. Another thread may have had to grow the heap. */
ALWAYS_INLINE void keep_to_budget(Cache *cache) {
  if (unlikely(cache->room_bytes > cache->budget.room ||
               load_relaxed(&alloc_pages.recent_peak) > cache->heap_peak)) {
    cut_back(cache);
  }
}

void cache_age(Cache *cache) {
  cache->choice.has_moved = false;
  lower_rooms(cache);
  cut_back(cache);
}

/* Takes an aligned block from near the head. */
static void *take_aligned(Bin *bin, size_t alignment) {
  void *previous = NULL;
  void *block = bin->head;
  for (int probe = 0; probe < bin->count && probe < ALIGNED_PROBES; probe++) {
    void *next = block_checked_next(block);
    if (((uintptr_t)block & (alignment - 1)) == 0) {
      previous != NULL ? block_link(previous, next) : store_relaxed(&bin->head, next);
      store_relaxed(&bin->count, bin->count - 1);
      key_clear(block);
      return block;
    }
    previous = block;
    block = next;
  }
  return NULL;
}

/* A class's first blocks come from a slab, where they can have cache lines to themselves. */
ALWAYS_INLINE void refill(Cache *cache, SizeClass size_class, Request request) {
  Bin *bin = &cache->bins[size_class];
  Arena *arena = cache->choice.arena;
  size_t size = class_size(size_class);
  size_t room = cache->rooms[size_class];
  request.is_first = room <= room_after_miss(0, size) && !arena->is_private;
  Chain chain = !request.is_first && !arena->is_private
                    ? transfer_take(&arena->home->transfer, size_class)
                    : (Chain){0};
  cache_set_room(cache, size_class, max_size(room_after_miss(room, size), chain.count * size));
  if (chain.count == 0 && class_has_slabs(size_class)) {
    chain = refill_take(&cache->choice, request, refill_count(bin->room, size));
    if (unlikely(chain.count == 0)) {
      cache_set_room(cache, size_class, room); /* It will try again. */
    }
  }
  set_list(bin, chain);
}

void *cache_take(Cache *cache, Request request) {
  ASSERT(load_relaxed(&cache->is_locked));
  SizeClass size_class = class_of(request.size);
  Bin *bin = &cache->bins[size_class];
  if (likely(list_of(bin).count == 0)) {
    if (unlikely(bin->room == 0) && class_has_slabs(size_class)) {
      cache_flush_mixed(cache);
      void *block = refill_take_first(&cache->choice, request);
      if (block != NULL) {
        key_clear(block);
        return block;
      }
    }
    refill(cache, size_class, request);
  }
  void *block = take_aligned(bin, request_alignment(request));
  keep_to_budget(cache);
  return block;
}

/* A class with no room keeps nothing, since the block may share a cache line with another thread's.
 */
void cache_put(Cache *cache, SizeClass size_class, void *block) {
  ASSERT(load_relaxed(&cache->is_locked));
  Bin *bin = &cache->bins[size_class];
  Chain list = list_of(bin);
  size_t room = cache->rooms[size_class];
  if (list.count >= bin->room) {
    size_t size = class_size(size_class);
    size_t count = overflow_count(list.count);
    bool is_wanted = count == 0 || cache->owner != NULL; /* a heap has no transfer cache */
    if (count != 0 && cache->owner == NULL) {
      is_wanted = give_to_transfer(size_class, &list, count);
    } else {
      list = give_chain(list, count);
    }
    set_list(bin, list);
    cache_set_room(cache, size_class,
                   room_after_overflow(room, size, is_wanted || !class_has_slabs(size_class)));
    flush(bin, excess_of(bin->room, 1));
  }
  if (room == 0 || !bin_push(bin, block)) {
    give_block(block);
  }
  keep_to_budget(cache);
}

void cache_put_mixed(Cache *cache, void *block, size_t size) {
  ASSERT(load_relaxed(&cache->is_locked));
  if (cache->mixed.count == MIXED_WAITING) {
    cache_flush_mixed(cache);
  }
  block_link(block, cache->mixed.head);
  cache->mixed = (Chain){block, cache->mixed.count + 1};
  counter_add(&cache->mixed_bytes, size);
}

void cache_flush(Cache *cache) {
  cache_flush_mixed(cache);
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->bins[size_class].count != 0) {
      flush(&cache->bins[size_class], 0);
    }
  }
}

void cache_reset(Cache *cache) {
  cache_flush(cache);
  for (SizeClass size_class = 1; cache->room_bytes != 0; size_class++) {
    cache_set_room(cache, size_class, 0);
  }
}
