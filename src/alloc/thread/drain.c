/* The owner pops by marking the head as busy and then reading the floor. The drainer does the
   opposite: it raises the floor out of reach, has the kernel put a barrier into every running
   thread, and then reads the head. So either it sees a pop in progress and leaves that bin alone,
   or every later pop fails and waits for the lock. Pushes stop too, but for one that is under way,
   which only puts a block in front. The drainer takes the list and says in the floor how long it
   was. */
#include "alloc/thread/drain.h"

#include "alloc/arena/give.h"
#include "alloc/thread/registry.h"

enum { OUT_OF_REACH = 1 << 15 };
_Static_assert(ROOM_MAX < (int)OUT_OF_REACH, "no count is that high");

/* What one step looks at, and what it gives back. */
enum { CACHES_A_STEP = 64, BLOCKS_A_STEP = 1024 };

/* Stops once the bins hold `most` blocks. Returns how many they do. */
static size_t raise_floors(Cache *cache, size_t most) {
  size_t blocks = 0;
  for (SizeClass size_class = 1; size_class < CLASSES_END && blocks < most; size_class++) {
    Bin *bin = &cache->bins[size_class];
    if (cache->rooms[size_class] != 0) {
      ASSERT(bin->floor == 0);
      blocks += bin_count(bin);
      store_relaxed(&bin->floor, OUT_OF_REACH);
      cache_set_room(cache, size_class, 0);
    }
  }
  return blocks;
}

/* A list that cannot be taken now keeps a byte of room, by which the next drain finds it. */
static void take_list(Cache *cache, SizeClass size_class, bool may_take) {
  Bin *bin = &cache->bins[size_class];
  Chain list = {may_take ? load_acquire(&bin->head) : NULL, SIZE_MAX};
  if (may_take && list.head != BIN_POPPING) {
    list = give_chain(list, SIZE_MAX);
  } else {
    cache_set_room(cache, size_class, 1);
  }
  store_relaxed(&bin->floor, (uint16_t)(SIZE_MAX - list.count));
}

static void take_lists(Cache *first) {
  bool is_safe = first != NULL && os_barrier();
  while (first != NULL) {
    Cache *cache = first;
    first = cache->next_drained;
    for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
      if (cache->bins[size_class].floor == OUT_OF_REACH) {
        take_list(cache, size_class, is_safe || cache->owner == local.cache);
      }
    }
    cache_flush_mixed(cache);
    cache_unlock(cache);
  }
}

void drain_chain(Cache *first) {
  for (Cache *cache = first; cache != NULL; cache = cache->next_drained) {
    raise_floors(cache, SIZE_MAX);
  }
  take_lists(first);
}

static bool add_to_chain(Cache **chain, Cache *cache) {
  if (!cache_try_lock(cache)) {
    return false;
  }
  cache->next_drained = *chain;
  *chain = cache;
  return true;
}

void drain_others(void) {
  Cache *chain = NULL;
  registry_lock();
  FOR_EACH_CACHE(cache) {
    if (cache != local.cache && cache_is_in_use(cache)) {
      add_to_chain(&chain, cache);
    }
  }
  registry_unlock();
  drain_chain(chain);
}

/* A cache that holds more than a step's worth stays at the cursor. */
static bool drain_step(uint64_t seen_before, bool *are_left) {
  Cache *chain = NULL;
  size_t blocks = 0;
  registry_lock();
  Cache *cache = registry.cursor != NULL ? registry.cursor : registry_next(NULL);
  for (size_t looks = 0; cache != NULL && looks < CACHES_A_STEP && blocks < BLOCKS_A_STEP;
       looks++) {
    registry_park_if_dead(cache);
    if (cache != local.cache && cache_is_in_use(cache)) {
      if (load_relaxed(&cache->seen) < seen_before && add_to_chain(&chain, cache)) {
        blocks += raise_floors(cache, BLOCKS_A_STEP - blocks) + BLOCKS_A_STEP / 16;
      } else {
        *are_left = true;
      }
    }
    cache = cache != chain || cache->room_bytes == 0 ? registry_next(cache) : cache;
  }
  registry.cursor = cache;
  registry_unlock();
  take_lists(chain);
  return cache == NULL;
}

bool drain_expired(uint64_t seen_before, Deadline deadline, bool *are_left) {
  while (!deadline_has_passed(deadline)) {
    if (drain_step(seen_before, are_left)) {
      return true;
    }
  }
  return false;
}
