#include "alloc/cache.h"

#include "alloc/budget.h"
#include "os/options.h"

/* One refusal in this many takes capacity from another stock, so that old habits fade. */
enum { DENIALS_A_THEFT = 8 };

const Cache no_cache = {
    .first = {[0 ... CLASSES - 1] = LIST_END},
    .size = {[0 ... CLASSES - 1] = UINT32_MAX},
};

_Thread_local Cache *thread_cache = (Cache *)&no_cache;

/* Any thread may raise an entry. A lost update only costs a stock another flush. */
static uint32_t class_sizes[CLASSES];

size_t cache_class_size(size_t size) {
  if (size > CACHED_MAX) {
    return size;
  }
  uint32_t *class_size = &class_sizes[medium_class(size)];
  size_t known = load_relaxed(class_size);
  if (known < size) {
    store_relaxed(class_size, (uint32_t)size);
  }
  return max_size(known, size);
}

void cache_init(Cache *cache, Arena *arena) {
  *cache = (Cache){.arena = arena, .earned = EARNED_START};
  for (SizeClass size_class = 0; size_class < CLASSES; size_class++) {
    cache->first[size_class] = LIST_END;
  }
  for (size_t request = 0; request <= SMALL_MAX; request += TABLED_STEP) {
    cache->class_for[request / TABLED_STEP] = (uint8_t)small_class(max_size(request, 1));
  }
  for (SizeClass size_class = 1; size_class <= SMALL_CLASSES; size_class++) {
    /* The n-th block's product is n times the first one's; any other offset's is enormous. */
    uint32_t size = (uint32_t)small_size(size_class);
    uint32_t inverse = (uint32_t)(((uint64_t)1 << 32) / size + 1);
    cache->size[size_class] = size;
    cache->inverse[size_class] = inverse;
    cache->start_limit[size_class] = (uint32_t)slab_capacity(size_class) * (size * inverse);
  }
}

static size_t budget(const Cache *cache) {
  const Arena *arena = cache->arena;
  size_t threads = load_relaxed(&arena->threads);
  size_t share = load_relaxed(&arena->used) >> (threads > 1 ? highest_bit(threads - 1) + 1 : 0);
  return budget_for(cache->earned, share, load_relaxed(&options.cache));
}

/* Removes all but the `keep` newest blocks from a stock that has more. */
static Batch remove_oldest(Cache *cache, SizeClass size_class, size_t keep) {
  Batch batch = {cache->first[size_class], (uint32_t)(stock_count(cache, size_class) - keep),
                 cache->size[size_class]};
  if (is_misaligned(batch.first)) {
    block_damaged(batch.first);
  }
  if (keep == 0) {
    cache->first[size_class] = LIST_END;
  } else {
    Block *last = batch.first;
    while (--keep > 0) {
      last = block_follow(last);
    }
    batch.first = block_follow(last);
    block_link(last, LIST_END);
  }
  cache->room[size_class] += (int32_t)batch.count;
  return batch;
}

static void set_capacity(Cache *cache, SizeClass size_class, size_t capacity) {
  if (stock_count(cache, size_class) > capacity) {
    arena_dissolve(size_class, remove_oldest(cache, size_class, capacity));
  }
  int32_t change = (int32_t)capacity - cache->capacity[size_class];
  cache->capacity[size_class] = (uint16_t)capacity;
  cache->room[size_class] += change;
  cache->reserved += (size_t)((ptrdiff_t)change * cache->size[size_class]);
}

/* Takes a quarter from the next stock that has any capacity. There is one. */
static void shrink_next(Cache *cache) {
  do {
    cache->hand = (cache->hand + 1) % CLASSES;
  } while (cache->capacity[cache->hand] == 0);
  set_capacity(cache, cache->hand, cache->capacity[cache->hand] * 3u / 4);
}

/* Raises the stock's capacity towards `wanted`. Returns false if the budget is spent. */
static bool widen(Cache *cache, SizeClass size_class, size_t wanted) {
  size_t capacity = cache->capacity[size_class];
  if (wanted <= capacity) {
    return true;
  }
  size_t allowed = budget(cache);
  size_t size = cache->size[size_class];
  if (cache->reserved + size > allowed) {
    return false;
  }
  set_capacity(cache, size_class, min_size(wanted, capacity + (allowed - cache->reserved) / size));
  return true;
}

void cache_rebudget(Cache *cache) {
  if (cache->reserved <= cache->earned) {
    return;
  }
  size_t allowed = budget(cache);
  if (cache->reserved > allowed + allowed / 4) {
    while (cache->reserved > allowed) {
      shrink_next(cache);
    }
  }
}

/* Makes a medium stock hold blocks of at least `size` bytes from now on. */
static void raise_size(Cache *cache, SizeClass size_class, size_t size) {
  size_t capacity = cache->capacity[size_class];
  set_capacity(cache, size_class, 0);
  cache->size[size_class] = (uint32_t)size;
  set_capacity(cache, size_class, capacity);
  for (size_t request = min_size(size - HEADER, TABLED_MAX);
       request > SMALL_MAX && medium_class(medium_size(request)) == size_class;
       request -= TABLED_STEP) {
    cache->class_for[request / TABLED_STEP] = (uint8_t)size_class;
  }
}

void *cache_refill_and_take(Cache *cache, SizeClass size_class, size_t size) {
  if (size > cache->size[size_class]) {
    raise_size(cache, size_class, cache_class_size(size));
  }
  if (cache->first[size_class] != LIST_END || stock_count(cache, size_class) != 0) {
    block_damaged(cache->first[size_class]);
  }
  size = cache->size[size_class];
  size_t capacity = cache->capacity[size_class];
  if (cache->surplus[size_class] != 0) {
    cache->drought[size_class] = 0;
    cache->earned = earned_after_miss(cache->earned, size, cache->surplus[size_class]);
    cache->surplus[size_class] = 0;
    if (!widen(cache, size_class, min_size(capacity + capacity / 2 + 1, largest_capacity(size))) &&
        ++cache->denied % DENIALS_A_THEFT == 0 && cache->reserved != 0) {
      shrink_next(cache);
    }
  } else {
    cache->drought[size_class] = (uint8_t)min_size(cache->drought[size_class] + 1u, UINT8_MAX);
    size_t first_step = size <= SMALL_MAX ? 8 : 1;
    widen(cache, size_class, min_size(2 * capacity + first_step, batch_capacity(size)));
  }
  Batch batch =
      arena_take_batch(cache->arena, size_class, size,
                       refill_count(size, cache->capacity[size_class], cache->drought[size_class]));
  if (batch.count == 0) {
    return NULL;
  }
  if (batch.count - 1 > cache->capacity[size_class]) {
    set_capacity(cache, size_class, batch.count - 1);
  }
  cache->first[size_class] = batch.first;
  cache->room[size_class] -= (int32_t)batch.count;
  return stock_pop(cache, size_class);
}

/* Makes room in a full stock, unless it has no capacity and can get none. */
static void make_room(Cache *cache, SizeClass size_class) {
  size_t size = cache->size[size_class];
  cache_rebudget(cache);
  widen(cache, size_class, min_size(2u * cache->capacity[size_class] + 1, batch_capacity(size)));
  if (cache->room[size_class] > 0) {
    return;
  }
  size_t count = stock_count(cache, size_class);
  size_t surplus = cache->surplus[size_class];
  size_t flushed = size;
  bool wanted_elsewhere = false;
  if (count != 0) {
    /* Half stays for the next allocations, unless the thread has only been freeing. */
    Batch batch = remove_oldest(cache, size_class, surplus > count * size ? 0 : count / 2);
    flushed = batch_bytes(batch);
    wanted_elsewhere = arena_give_batch(cache->arena, size_class, batch);
  }
  cache->surplus[size_class] = (uint32_t)min_size(surplus + flushed, UINT32_MAX);
  if (surplus > SURPLUS_FINAL && count > batch_capacity(size)) {
    set_capacity(cache, size_class, batch_capacity(size));
  }
  if (!wanted_elsewhere && surplus > SURPLUS_TEARDOWN) {
    cache->earned = earned_while_shrinking(cache->earned, flushed);
  } else if (wanted_elsewhere && count < batch_capacity(size)) {
    cache->earned = earned_after_passing_on(cache->earned, flushed);
  }
}

void cache_put(Cache *cache, SizeClass size_class, Block *block, size_t size) {
  if (size_class > SMALL_CLASSES && cache->room[size_class] == 0) {
    /* Keeping up with the class's size lets other threads use this one's batches. */
    size_t class_size = cache_class_size(size);
    if (class_size > cache->size[size_class]) {
      raise_size(cache, size_class, class_size);
    }
  }
  bool belongs = size >= cache->size[size_class];
  if (belongs && cache->room[size_class] == 0) {
    make_room(cache, size_class);
  }
  if (belongs && cache->room[size_class] > 0) {
    cache->room[size_class]--;
    stock_push(cache, size_class, block);
  } else {
    block_mark_free(block, LIST_END);
    arena_dissolve(size_class, (Batch){block, 1, (uint32_t)size});
  }
}

void cache_flush(Cache *cache) {
  for (SizeClass size_class = 1; size_class < CLASSES; size_class++) {
    set_capacity(cache, size_class, 0);
    cache->surplus[size_class] = 0;
  }
  cache->earned = EARNED_START;
}

PEEKS_AT_OTHER_THREADS size_t cache_bytes(const Cache *cache) {
  size_t bytes = 0;
  for (SizeClass size_class = 1; size_class < CLASSES; size_class++) {
    int32_t count = cache->capacity[size_class] - cache->room[size_class];
    bytes += count > 0 ? (size_t)count * cache->size[size_class] : 0;
  }
  return bytes;
}
