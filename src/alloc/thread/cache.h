/* A thread cache: a bin of free blocks for each size class. Apart from the owner's pushes and pops,
   everything happens under the cache's lock. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"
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

/* A thread may have a first-class heap's cache at its own place only. One that finds that taken
   goes without. */
enum { HEAP_CACHES = 16 };

typedef struct Cache {
  Bin bins[CLASSES_END];
  uint32_t is_locked;            /* anyone, atomically */
  uint32_t interval;             /* owner only: what its countdown is next set to */
  uint64_t seen;                 /* owner: when it last looked at the clock */
  size_t heap_peak;              /* owner only: the page layer's recent peak then */
  Budget budget;                 /* the lock: as last worked out */
  ArenaChoice choice;            /* owner only: where refills come from */
  size_t room_bytes;             /* the lock: of all classes; anyone may read it */
  Chain mixed;                   /* the lock: freed blocks of mixed pages, which no bin takes */
  size_t mixed_bytes;            /* the lock; anyone may read it */
  uint32_t rooms[CLASSES_END];   /* the lock: each class's, in bytes */
  uintptr_t thread_pointer;      /* owner: by which the leak search knows it */
  Watched watched;               /* owner only */
  const struct Cache *owner;     /* fixed, in a first-class heap's cache: its thread's own cache */
  size_t heap_place;             /* fixed, in a thread's own: below HEAP_CACHES */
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

/* Whether it may hold any, without the lock. */
static inline bool cache_is_in_use(const Cache *cache) {
  return load_relaxed(&cache->room_bytes) != 0 || load_relaxed(&cache->mixed_bytes) != 0;
}

/* The rest need the lock. These are for the owner, or for anyone if it has none. */

/* A block of the request's class, after a miss. NULL says to ask the arena: it has no memory, the
   cached blocks are misaligned, or they are extents, of which a miss refills none. */
void *cache_take(Cache *cache, Request request);

/* Take a block after an overflow, and one of a mixed page. */
void cache_put(Cache *cache, SizeClass size_class, void *block);
void cache_put_mixed(Cache *cache, void *block, size_t size);

/* For each step of the clock. */
void cache_age(Cache *cache);

/* Cuts it back to its budget. */
void cache_fit_budget(Cache *cache);

/* Gives back every block, and keeps the room; or gives back that too. */
void cache_flush(Cache *cache);
void cache_reset(Cache *cache);

bool cache_holds(const Cache *cache, SizeClass size_class, const void *block);

/* These are for anyone. */

void cache_flush_mixed(Cache *cache);

/* Changes a class's room, in bytes, and nothing else. */
void cache_set_room(Cache *cache, SizeClass size_class, size_t room);

/* Anyone, atomically: the caches that have any room, and so divide the budget. */
extern HIDDEN size_t caches_with_room;
