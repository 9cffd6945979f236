/* A thread cache: for each size class, a stack of pointers to free blocks.

   Its owner pushes and pops with no lock and no barrier. Everything else happens under the cache's
   lock, which another thread may take to empty it, even while the owner runs; drain.c says how. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/misuse.h"
#include "stack/sampler.h"

#include <pthread.h>

typedef struct Bin {
  void **slots;   /* owner, under the lock. The word before them holds their capacity */
  int32_t top;    /* owner only: one past the newest block */
  uint16_t floor; /* the lock: the slots below this have been taken away */
  uint16_t room;  /* the lock: at this height, the older half goes back */
} Bin;

/* A thread's part in counting and sampling, which process/sampling.c describes. */
typedef struct Watched {
  Sampler sampler;
  ptrdiff_t span;     /* what the thread's countdown was set to */
  ptrdiff_t withheld; /* and by how much that shortened it */
} Watched;

typedef struct Cache {
  Bin bins[CLASSES_END];
  uint32_t is_locked;            /* anyone, atomically */
  Tick visited;                  /* owner: when it last looked at the clock */
  Arena *arena;                  /* owner: where refills come from */
  size_t share;                  /* owner only: the most bytes of room that one class may have */
  size_t room_bytes;             /* the lock: of all classes; anyone may read it */
  uint8_t missed[CLASSES_END];   /* owner only: `visited` at the class's last miss */
  Watched watched;               /* owner only */
  const struct Cache *owner;     /* fixed, in a first-class heap's cache: its thread's own cache */
  struct Cache *next_drained;    /* the lock */
  struct Cache *next, *previous; /* the registry's lock, like the rest */
  struct Cache *next_parked;
  /* A thread that first allocates after its destructors have run never gives its cache back. It
     holds this robust mutex, which the kernel marks when it dies. */
  bool is_watched;
  pthread_mutex_t alive;
} Cache;

/* It has no room, and is never written: what a thread has in place of a cache. */
extern HIDDEN const Cache no_cache;

/* The new top is stored before the floor is read. Draining relies on that order. */
ALWAYS_INLINE bool bin_pop(Bin *bin, void **block) {
  int32_t top = bin->top - 1;
  store_release(&bin->top, top);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (unlikely(top < load_relaxed(&bin->floor))) {
    store_release(&bin->top, top + 1);
    return false;
  }
  void **slot = bin->slots + top;
  *block = slot[0];
  os_prefetch_for_write(slot[-1]);
  key_clear(*block);
  return true;
}

ALWAYS_INLINE bool bin_push(Bin *bin, void *block) {
  int32_t top = bin->top;
  if (unlikely(top >= load_relaxed(&bin->room))) {
    return false;
  }
  bin->slots[top] = block;
  store_release(&bin->top, top + 1);
  key_set(block);
  return true;
}

/* It is held briefly, and seldom wanted by another, so a waiter polls and releasing is a store. */
static inline bool cache_try_lock(Cache *cache) {
  if (os_single_threaded() && cache->is_locked == 0) {
    cache->is_locked = 1;
    return true;
  }
  return __atomic_exchange_n(&cache->is_locked, 1, __ATOMIC_SEQ_CST) == 0;
}

void cache_lock_slowly(Cache *cache);

static inline void cache_lock(Cache *cache) {
  if (unlikely(!cache_try_lock(cache))) {
    cache_lock_slowly(cache);
  }
}

static inline void cache_unlock(Cache *cache) {
  store_release(&cache->is_locked, 0);
}

/* NULL if there is no memory. */
Cache *cache_create(Arena *arena, Tick now);

/* Bytes in its blocks, as of some recent moment. */
size_t cache_bytes(const Cache *cache);

/* The rest need the lock. These are for the owner, or for anyone if it has none. */

/* A block of the class, after a miss; NULL if there is no memory. Only extents can be misaligned,
   and for them a miss refills nothing: NULL then says to ask the arena. */
void *cache_take(Cache *cache, SizeClass size_class, size_t alignment);

/* Takes a block after an overflow. */
void cache_put(Cache *cache, SizeClass size_class, void *block);

/* Halves the room of each class that has not missed lately. */
void cache_age(Cache *cache, Tick now);

/* Gives back every block, and keeps the room; or gives back that too. */
void cache_flush(Cache *cache);
void cache_reset(Cache *cache);

/* These are for anyone. */

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block);

/* Returns blocks to their arenas. It overwrites the array. */
void cache_give_back(SizeClass size_class, void **blocks, size_t count);

/* Changes a class's room, and nothing else. */
void cache_set_room(Cache *cache, SizeClass size_class, size_t room);

/* The child of a fork has only this many caches with room. */
void cache_recount(size_t with_room);
