#include "alloc/thread/cache.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/idle.h"
#include "alloc/arena/metadata.h"
#include "alloc/arena/slab.h"
#include "alloc/policy/cache_room.h"
#include "os/options.h"

#include <string.h>

/* How far down a stack an aligned request looks. */
enum { ALIGNED_PROBES = 8 };

const Cache no_cache;

static size_t caches_with_room; /* anyone, atomically */

void cache_lock_slowly(Cache *cache) {
  do {
    os_nap();
  } while (!cache_try_lock(cache));
}

Cache *cache_create(Arena *arena, Tick now) {
  Cache *cache = metadata_take(align_up(sizeof *cache, CACHE_LINE));
  if (cache != NULL) {
    *cache = (Cache){.arena = arena, .visited = now, .share = SHARE_FIRST};
  }
  return cache;
}

size_t cache_bytes(const Cache *cache) {
  size_t bytes = 0;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    const Bin *bin = &cache->bins[size_class];
    int32_t count = load_relaxed(&bin->top) - load_relaxed(&bin->floor);
    bytes += count > 0 ? (size_t)count * class_size(size_class) : 0;
  }
  return bytes;
}

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block) {
  const Bin *bin = &cache->bins[size_class];
  int32_t at = load_acquire(&bin->top);
  while (at > bin->floor && load_relaxed(&bin->slots[at - 1]) != block) {
    at--;
  }
  return at > bin->floor;
}

void cache_give_back(SizeClass size_class, void **blocks, size_t count) {
  if (class_has_slabs(size_class)) {
    slab_give(size_class, blocks, count);
  } else {
    extent_give(blocks, count);
  }
}

void cache_set_room(Cache *cache, SizeClass size_class, size_t room) {
  ASSERT(cache->is_locked);
  Bin *bin = &cache->bins[size_class];
  size_t before = cache->room_bytes;
  counter_add(&cache->room_bytes, (room - bin->room) * class_size(size_class));
  store_relaxed(&bin->room, (uint16_t)room);
  if ((before == 0) != (cache->room_bytes == 0)) {
    __atomic_add_fetch(&caches_with_room, before == 0 ? 1 : SIZE_MAX, __ATOMIC_RELAXED);
  }
}

void cache_recount(size_t with_room) {
  caches_with_room = with_room;
}

/* Gives back the oldest blocks but `kept`, and moves those down to the first slot. */
static void keep_newest(Bin *bin, SizeClass size_class, size_t kept) {
  size_t count = excess_of((size_t)bin->top, bin->floor);
  size_t going = excess_of(count, kept);
  if (going != 0 || bin->floor != 0) {
    cache_give_back(size_class, bin->slots + bin->floor, going);
    memmove(bin->slots, bin->slots + bin->floor + going, (count - going) * sizeof(void *));
    store_relaxed(&bin->top, (int32_t)(count - going));
    store_relaxed(&bin->floor, 0);
  }
}

static void free_slots(Bin *bin) {
  if (bin->slots != NULL) {
    metadata_give(bin->slots - 1);
    bin->slots = NULL;
  }
}

/* The array grows fourfold, so that a class seldom visits the metadata arena. */
static bool reserve_slots(Bin *bin, size_t room) {
  if (bin->slots != NULL && room <= (size_t)bin->slots[-1]) {
    return true;
  }
  size_t capacity = ROOM_FIRST;
  while (capacity < room) {
    capacity *= 4;
  }
  void **slots = metadata_take(align_up((capacity + 1) * sizeof *slots, CACHE_LINE));
  if (slots != NULL) {
    *slots++ = (void *)capacity;
    if (bin->top != 0) {
      memcpy(slots, bin->slots, (size_t)bin->top * sizeof *slots);
    }
    free_slots(bin);
    bin->slots = slots;
  }
  return slots != NULL;
}

static void narrow(Cache *cache, SizeClass size_class, size_t room) {
  keep_newest(&cache->bins[size_class], size_class, room);
  cache_set_room(cache, size_class, room);
}

static void narrow_to_share(Cache *cache, SizeClass size_class) {
  if (cache->bins[size_class].room * class_size(size_class) > cache->share) {
    narrow(cache, size_class, cache->share / class_size(size_class));
  }
}

/* Called at each miss, with the floor at zero. Policy is in cache_room.h. */
static void adapt(Cache *cache, SizeClass size_class, bool overflowed) {
  Bin *bin = &cache->bins[size_class];
  size_t size = class_size(size_class);
  size_t wanted = room_after_miss(bin->room, overflowed);
  cache->missed[size_class] = (uint8_t)cache->visited;
  if (wanted == bin->room && bin->room * size <= cache->share && !overflowed) {
    return;
  }
  size_t budget = cache_budget(load_relaxed(&page_source.held), load_relaxed(&options.cache),
                               load_relaxed(&caches_with_room), idle_headroom());
  if (cache->room_bytes > budget) {
    cache->share -= cache->share / 8;
    for (SizeClass other = 1; other < CLASSES_END; other++) {
      narrow_to_share(cache, other);
    }
    return;
  }
  if (wanted * size > cache->share) {
    if (cache->room_bytes < budget - budget / 8) {
      cache->share =
          min_size(share_after_miss(cache->share, overflowed ? bin->room / 2U : 0), budget);
    }
    wanted = (bin->room + 1U) * size > cache->share ? bin->room : cache->share / size;
    narrow_to_share(cache, size_class);
    wanted = wanted * size > cache->share ? bin->room : wanted;
  }
  if (wanted > bin->room && reserve_slots(bin, wanted)) {
    cache_set_room(cache, size_class, wanted);
  }
}

/* Brings an aligned block to the top, if there is one near it. */
static bool raise_aligned(Bin *bin, size_t alignment) {
  for (int32_t at = bin->top - 1; at >= 0 && at >= bin->top - ALIGNED_PROBES; at--) {
    void *block = bin->slots[at];
    if ((uintptr_t)block % alignment == 0) {
      bin->slots[at] = bin->slots[bin->top - 1];
      bin->slots[bin->top - 1] = block;
      return true;
    }
  }
  return false;
}

static void refill(Cache *cache, SizeClass size_class) {
  Bin *bin = &cache->bins[size_class];
  size_t wanted = clamp_size(bin->room / 2, 1, BATCH_MAX);
  size_t count = slab_take(cache->arena, size_class, bin->slots, wanted, 0);
  if (unlikely(count < wanted)) {
    memmove(bin->slots, bin->slots + wanted - count, count * sizeof(void *));
  }
  store_relaxed(&bin->top, (int32_t)count);
}

void *cache_take(Cache *cache, SizeClass size_class, size_t alignment) {
  ASSERT(cache->is_locked);
  Bin *bin = &cache->bins[size_class];
  void *block = NULL;
  keep_newest(bin, size_class, SIZE_MAX);
  if (bin->top == 0) {
    adapt(cache, size_class, false);
    if (bin->room != 0 && class_has_slabs(size_class)) {
      refill(cache, size_class);
    }
  }
  return raise_aligned(bin, alignment) && bin_pop(bin, &block) ? block : NULL;
}

void cache_put(Cache *cache, SizeClass size_class, void *block) {
  ASSERT(cache->is_locked);
  Bin *bin = &cache->bins[size_class];
  keep_newest(bin, size_class, SIZE_MAX);
  if (bin->top >= bin->room) {
    adapt(cache, size_class, true);
  }
  if (bin->top >= bin->room) {
    keep_newest(bin, size_class, bin->room / 2U);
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
    Bin *bin = &cache->bins[size_class];
    Tick missed = cache->visited - (uint8_t)(cache->visited - cache->missed[size_class]);
    if (bin->slots != NULL && retention_has_expired(missed, now)) {
      narrow(cache, size_class, (size_t)bin->room >> min_size(ticks, 16));
      if (bin->room == 0) {
        free_slots(bin);
      }
    }
  }
  store_relaxed(&cache->visited, now);
}

void cache_flush(Cache *cache) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->bins[size_class].top != 0) {
      keep_newest(&cache->bins[size_class], size_class, 0);
    }
  }
}

void cache_reset(Cache *cache) {
  cache->share = SHARE_FIRST;
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    if (cache->bins[size_class].slots != NULL) {
      narrow(cache, size_class, 0);
      free_slots(&cache->bins[size_class]);
    }
  }
}
