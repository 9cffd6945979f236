/* The owner pops by storing the new top and then reading the floor. The drainer does the opposite:
   it raises the floor out of reach, has the kernel put a barrier into every running thread, and
   then reads the top. So each pop either has claimed its block where the drainer sees it, or fails
   and waits for the lock. A push only adds above the top that the drainer saw. */
#include "alloc/thread/drain.h"

#include "alloc/policy/cache_room.h"
#include "alloc/thread/registry.h"

#include <string.h>

enum { OUT_OF_REACH = 1 << 15 };
_Static_assert(ROOM_MAX < (int)OUT_OF_REACH, "the floor keeps its value below that bit");

static void raise_floors(Cache *cache) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    Bin *bin = &cache->bins[size_class];
    if (bin->slots != NULL) {
      store_relaxed(&bin->floor, bin->floor | OUT_OF_REACH);
      cache_set_room(cache, size_class, 0);
    }
  }
}

/* The slots are the owner's to write, so the blocks go back from a copy. */
static void take_blocks(Bin *bin, SizeClass size_class, bool may_take) {
  int32_t floor = bin->floor % OUT_OF_REACH;
  for (int32_t top = may_take ? load_acquire(&bin->top) : 0; floor < top;) {
    void *blocks[BATCH_MAX];
    size_t count = min_size((size_t)(top - floor), BATCH_MAX);
    memcpy(blocks, bin->slots + floor, count * sizeof *blocks);
    cache_give_back(size_class, blocks, count);
    floor += (int32_t)count;
  }
  store_relaxed(&bin->floor, (uint16_t)floor);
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
      if (cache->bins[size_class].slots != NULL) {
        take_blocks(&cache->bins[size_class], size_class, is_safe || cache->owner == local.cache);
      }
    }
    cache_unlock(cache);
  }
}

bool drain_others(bool all, Tick now) {
  Cache *chain = NULL;
  bool are_left = false;
  registry_lock();
  FOR_EACH_CACHE(cache) {
    if (cache == local.cache || load_relaxed(&cache->room_bytes) == 0) {
      continue;
    }
    if ((all || retention_has_expired(load_relaxed(&cache->visited), now)) &&
        cache_try_lock(cache)) {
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
