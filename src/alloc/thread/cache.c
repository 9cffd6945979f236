#include "alloc/thread/cache.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/idle.h"
#include "alloc/arena/metadata.h"
#include "alloc/arena/slab.h"
#include "alloc/policy/cache_room.h"
#include "os/options.h"

enum {
  /* How far down a list an aligned request looks. */
  ALIGNED_PROBES = 8,
  /* Adding up a cache costs about as much as a miss. */
  MISSES_A_REVIEW = 16,
};

const Cache no_cache;

size_t caches_with_room;

void cache_lock_slowly(Cache *cache) {
  do {
    os_nap();
  } while (!cache_try_lock(cache));
}

Cache *cache_create(Arena *arena) {
  Cache *cache = metadata_take(align_up(sizeof *cache, CACHE_LINE));
  if (cache != NULL) {
    uint64_t now = os_coarse_now();
    *cache = (Cache){.arena = arena, .seen = now, .visited = tick_at(now), .share = SHARE_FIRST};
  }
  return cache;
}

size_t cache_bytes(const Cache *cache) {
  size_t bytes = 0;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    bytes += bin_count(&cache->bins[size_class]) * class_size(size_class);
  }
  return bytes;
}

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block) {
  const void *cached = cache->bins[size_class].head;
  size_t left = bin_count(&cache->bins[size_class]);
  for (; left != 0 && cached != block; left--) {
    cached = block_checked_next(cached);
  }
  return left != 0;
}

void cache_give_back(SizeClass size_class, void **blocks, size_t count) {
  if (class_has_slabs(size_class)) {
    slab_give(size_class, blocks, count);
  } else {
    extent_give(blocks, count);
  }
}

void cache_set_room(Cache *cache, SizeClass size_class, size_t room) {
  ASSERT(load_relaxed(&cache->is_locked));
  Bin *bin = &cache->bins[size_class];
  size_t before = cache->room_bytes;
  counter_add(&cache->room_bytes, (room - bin->room) * class_size(size_class));
  store_relaxed(&bin->room, (uint16_t)room);
  if ((before == 0) != (cache->room_bytes == 0)) {
    __atomic_add_fetch(&caches_with_room, before == 0 ? 1 : SIZE_MAX, __ATOMIC_RELAXED);
  }
}

/* Cuts off the part of the list that a drain has taken away. */
static void settle(Bin *bin) {
  if (unlikely(bin->floor != 0)) {
    size_t count = bin_count(bin);
    void *last = bin->head;
    for (size_t i = 1; i < count; i++) {
      last = block_checked_next(last);
    }
    count != 0 ? block_link(last, NULL) : store_relaxed(&bin->head, NULL);
    store_relaxed(&bin->count, (int32_t)count);
    store_relaxed(&bin->floor, 0);
  }
}

/* Gives back the newest blocks, which are the cheapest to walk, until at most `kept` are left. */
static void flush(Bin *bin, SizeClass size_class, size_t kept) {
  settle(bin);
  while ((size_t)bin->count > kept) {
    void *blocks[2 * BATCH_MAX];
    size_t count = min_size((size_t)bin->count - kept, COUNT_OF(blocks));
    void *head = bin->head;
    for (size_t i = 0; i < count; i++) {
      blocks[i] = head;
      head = block_checked_next(head);
    }
    store_relaxed(&bin->head, head);
    store_relaxed(&bin->count, bin->count - (int32_t)count);
    cache_give_back(size_class, blocks, count);
  }
}

static void narrow(Cache *cache, SizeClass size_class, size_t room) {
  flush(&cache->bins[size_class], size_class, room);
  cache_set_room(cache, size_class, room);
}

static Budget current_budget(size_t held) {
  static size_t cpus; /* anyone, atomically */
  size_t caches = max_size(load_relaxed(&caches_with_room), 1);
  if (caches > 1 && load_relaxed(&cpus) == 0) {
    store_relaxed(&cpus, os_allowed_cpus());
  }
  size_t running = clamp_size(load_relaxed(&cpus), 1, caches);
  return cache_budget(held / 100 * load_relaxed(&options.cache), caches, running, idle_headroom());
}

static void lower_share(Cache *cache) {
  cache->share = cache->share > SHARE_FIRST ? share_lowered(cache->share) : cache->share / 2;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    size_t room = cache->bins[size_class].room;
    if (room != 0 && room > room_for_share(cache->share, class_size(size_class))) {
      narrow(cache, size_class, room_for_share(cache->share, class_size(size_class)));
    }
  }
}

static void cut_back(Cache *cache, size_t room, size_t blocks) {
  while (cache->room_bytes > room || (cache->room_bytes > blocks && cache_bytes(cache) > blocks)) {
    lower_share(cache);
  }
}

/* What a cache holds when it misses is of no use to it. If that is a few budgets it gets no more
   room, and if the heap has had to grow it is cut back to one budget. */
static NOINLINE void review_budget(Cache *cache, bool is_allocating) {
  size_t held = load_relaxed(&page_source.held);
  Budget budget = current_budget(held);
  bool is_tight = false;
  if (is_allocating) {
    size_t cached = cache->room_bytes > budget.blocks ? cache_bytes(cache) : 0;
    is_tight = cached > budget.blocks && held > cache->heap_held;
    cache->heap_held = held;
    cache->is_full = is_tight || cached > BUDGETS_HELD * budget.blocks;
  }
  cache->is_full |= cache->room_bytes > budget.room - budget.room / 8;
  cache->budget = budget;
  cut_back(cache, budget.room, is_tight ? budget.blocks : SIZE_MAX);
}

void cache_fit_budget(Cache *cache) {
  cut_back(cache, SIZE_MAX, current_budget(load_relaxed(&page_source.held)).blocks);
}

/* Called at each miss. Policy is in cache_room.h. */
ALWAYS_INLINE void adapt(Cache *cache, SizeClass size_class, bool overflowed) {
  size_t room = cache->bins[size_class].room;
  size_t size = class_size(size_class);
  size_t wanted = room_after_miss(room, size, overflowed);
  if (overflowed && cache->room_bytes > cache->budget.blocks) {
    wanted = min_size(wanted, room); /* only allocating earns room beyond the budget */
  }
  cache->missed[size_class] = (uint8_t)cache->visited;
  if (wanted > room_for_share(cache->share, size)) {
    if (!cache->is_full) {
      cache->share = share_after_miss(cache->share, overflowed ? room / 2 : 0);
    }
    wanted = min_size(wanted, room_for_share(cache->share, size));
  }
  if (wanted != room) {
    narrow(cache, size_class, wanted);
  }
  if (unlikely((!overflowed && ++cache->misses % MISSES_A_REVIEW == 0) ||
               cache->room_bytes > cache->budget.room)) {
    review_budget(cache, !overflowed);
  }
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
      return block;
    }
    previous = block;
    block = next;
  }
  return NULL;
}

/* The cache's own arena, unless that would have to make a slab while another has blocks to spare.
   It asks one other, and goes on to the next if that has none. */
static Arena *arena_for_refill(Cache *cache, SizeClass size_class) {
  size_t count = load_acquire(&page_heap_count);
  if (count == 1 || cache->arena->is_private || slab_spare_bytes(cache->arena, size_class) != 0) {
    return cache->arena;
  }
  Arena *other = load_acquire(&arenas[cache->lender]);
  if (other != NULL &&
      slab_spare_bytes(other, size_class) > 2 * (size_t)class_info[size_class].pages * PAGE) {
    return other;
  }
  cache->lender = (ArenaId)((cache->lender + 1U) % count);
  cache->lender = (ArenaId)((cache->lender + (size_t)(cache->lender == cache->arena->id)) % count);
  return cache->arena;
}

/* Fills the empty bin half way, in address order, and returns the first. Four blocks make whole
   cache lines. */
static void *refill(Cache *cache, SizeClass size_class) {
  Bin *bin = &cache->bins[size_class];
  void *blocks[BATCH_MAX];
  size_t count =
      slab_take(arena_for_refill(cache, size_class), size_class, blocks,
                clamp_size(align_up(bin->room / 2U, 4), 1, min_size(bin->room + 1U, BATCH_MAX)), 0);
  void *head = NULL;
  for (size_t i = count; i-- > 1; head = blocks[i]) {
    block_link(blocks[i], head);
  }
  store_relaxed(&bin->head, head);
  store_relaxed(&bin->count, (int32_t)excess_of(count, 1));
  return count != 0 ? blocks[0] : NULL;
}

void *cache_take(Cache *cache, SizeClass size_class, size_t alignment) {
  ASSERT(load_relaxed(&cache->is_locked));
  Bin *bin = &cache->bins[size_class];
  void *block = NULL;
  settle(bin);
  if (bin->count != 0) {
    block = take_aligned(bin, alignment);
  } else {
    adapt(cache, size_class, false);
    block = class_has_slabs(size_class) ? refill(cache, size_class) : NULL;
  }
  if (block != NULL) {
    key_clear(block);
  }
  return block;
}

void cache_put(Cache *cache, SizeClass size_class, void *block) {
  ASSERT(load_relaxed(&cache->is_locked));
  Bin *bin = &cache->bins[size_class];
  settle(bin);
  if (bin->count >= bin->room) {
    adapt(cache, size_class, true);
  }
  if (bin->count >= bin->room && bin->count != 0) {
    flush(bin, size_class, bin->room / 2U);
  }
  if (!bin_push(bin, block)) {
    if (class_has_slabs(size_class)) {
      key_set(block);
    }
    cache_give_back(size_class, &block, 1);
  }
}

void cache_age(Cache *cache, Tick now) {
  Tick ticks = now - cache->visited;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    size_t room = cache->bins[size_class].room;
    Tick missed = cache->visited - (uint8_t)(cache->visited - cache->missed[size_class]);
    if (room != 0 && retention_has_expired(missed, now)) {
      narrow(cache, size_class, room >> min_size(ticks, 16));
    }
  }
  cache->visited = now;
  review_budget(cache, false);
}

void cache_flush(Cache *cache) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->bins[size_class].count != 0) {
      flush(&cache->bins[size_class], size_class, 0);
    }
  }
}

void cache_reset(Cache *cache) {
  cache->share = SHARE_FIRST;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->bins[size_class].count != 0 || cache->bins[size_class].room != 0) {
      narrow(cache, size_class, 0);
    }
  }
}

void cache_shrink(Cache *cache) {
  cache_reset(cache);
  cache->share = 2 * SHARE_FIRST;
  cache->is_full = true;
}
