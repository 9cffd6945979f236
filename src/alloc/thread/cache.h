/* A thread cache: a bin of free blocks for each size class. Apart from the owner's pushes and pops,
   everything happens under the cache's lock. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/policy/cache_room.h"
#include "alloc/thread/bin.h"
#include "stack/sampler.h"

#include <pthread.h>

/* A thread's part in counting and sampling, which observe/sampling.c describes. */
typedef struct Watched {
  Sampler sampler, guard_sampler;
  ptrdiff_t span;     /* what the thread's countdown was set to */
  ptrdiff_t withheld; /* and by how much that shortened it */
} Watched;

typedef struct Cache {
  Bin bins[CLASSES_END];
  uint32_t is_locked;            /* anyone, atomically */
  Tick visited;                  /* owner: the tick in which it last looked at the clock */
  uint64_t seen;                 /* owner: the same in nanoseconds */
  Budget budget;                 /* owner only: as last worked out */
  size_t heap_held;              /* owner only: what the whole heap held then */
  uint16_t misses;               /* owner only */
  bool is_full;                  /* owner only: its share may not rise for now */
  ArenaId lender;                /* owner only: the arena to ask for spare blocks next */
  uint64_t moved;                /* owner only: `seen` when it last changed arenas, or zero */
  Arena *arena;                  /* owner: where refills come from */
  size_t share;                  /* owner only: what bounds the room of each class */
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
Cache *cache_create(Arena *arena);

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

/* Cuts it back to its budget. */
void cache_fit_budget(Cache *cache);

/* Gives back every block, and keeps the room; or gives back that too. */
void cache_flush(Cache *cache);
void cache_reset(Cache *cache);

/* The same, and it stays small until the thread allocates in earnest again. */
void cache_shrink(Cache *cache);

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block);

/* These are for anyone. */

/* Returns blocks to their arenas. It overwrites the array. */
void cache_give_back(SizeClass size_class, void **blocks, size_t count);

/* Changes a class's room, and nothing else. */
void cache_set_room(Cache *cache, SizeClass size_class, size_t room);

/* Anyone, atomically: the caches that have any room, and so divide the budget. */
extern HIDDEN size_t caches_with_room;
