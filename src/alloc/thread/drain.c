/* The owner pops by marking the head as busy and then reading the floor. The drainer does the
   opposite: it raises the floor out of reach, has the kernel put a barrier into every running
   thread, and then reads the head. So either it sees a pop in progress and leaves that bin alone,
   or every later pop fails and waits for the lock. Pushes stop too, but for one that is under way,
   which only puts a block in front. The drainer takes the list and says in the floor how long it
   was. */
#include "alloc/thread/drain.h"

#include "alloc/policy/cache_room.h"
#include "alloc/thread/registry.h"

enum { OUT_OF_REACH = 1 << 15 };
_Static_assert(ROOM_MAX < (int)OUT_OF_REACH, "no count is that high");

static void raise_floors(Cache *cache) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    Bin *bin = &cache->bins[size_class];
    if (bin->room != 0) {
      ASSERT(bin->floor == 0);
      store_relaxed(&bin->floor, OUT_OF_REACH);
      cache_set_room(cache, size_class, 0);
    }
  }
}

static void take_list(Bin *bin, SizeClass size_class, bool may_take) {
  size_t taken = 0;
  void *block = may_take ? load_acquire(&bin->head) : NULL;
  while (block != NULL && block != BIN_POPPING) {
    void *blocks[BATCH_MAX];
    size_t count = 0;
    for (; block != NULL && count < BATCH_MAX; block = block_checked_next(block)) {
      blocks[count++] = block;
    }
    cache_give_back(size_class, blocks, count);
    taken += count;
  }
  store_relaxed(&bin->floor, (uint16_t)taken);
}

void drain_chain(Cache *first) {
  for (Cache *cache = first; cache != NULL; cache = cache->next_drained) {
    raise_floors(cache);
  }
  bool is_safe = first != NULL && os_barrier();
  while (first != NULL) {
    Cache *cache = first;
    first = cache->next_drained;
    for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
      if (cache->bins[size_class].floor == OUT_OF_REACH) {
        take_list(&cache->bins[size_class], size_class, is_safe || cache->owner == local.cache);
      }
    }
    cache_unlock(cache);
  }
}

bool drain_others(uint64_t seen_before) {
  Cache *chain = NULL;
  bool are_left = false;
  registry_lock();
  FOR_EACH_CACHE(cache) {
    if (cache == local.cache || load_relaxed(&cache->room_bytes) == 0) {
      continue;
    }
    if (load_relaxed(&cache->seen) < seen_before && cache_try_lock(cache)) {
      cache->next_drained = chain;
      chain = cache;
    } else {
      are_left = true;
    }
  }
  registry_unlock();
  drain_chain(chain);
  return are_left;
}
