/* All thread caches: how a thread gets one, and what becomes of it when the thread ends. */
#pragma once

#include "alloc/thread/gate.h"

/* Anyone may read the figures. */
typedef struct Registry {
  Lock
      lock; /* inside the gate, or with it closed. While it is held, a cache's lock is only tried */
  size_t visits;
  Cache *threads;  /* the threads' own caches, parked ones too */
  Cache *heaps;    /* the caches that threads have for first-class heaps */
  Cache *parked;   /* those of ended threads, which the next new threads inherit */
  Cache *cursor;   /* the next one that drain_expired looks at, or NULL for the first */
  size_t attached; /* threads that have a cache */
} Registry;

extern HIDDEN Registry registry;

#define FOR_EACH_CACHE(cache)                                                                      \
  for (Cache * (cache) = registry_next(NULL); (cache) != NULL; (cache) = registry_next(cache))

static inline void registry_lock(void) {
  lock_acquire(&registry.lock);
  counter_add(&registry.visits, 1);
}

static inline void registry_unlock(void) {
  lock_release(&registry.lock);
}

static inline Cache *registry_next(const Cache *cache) {
  Cache *next = cache != NULL ? cache->next : registry.threads;
  return next == NULL && (cache == NULL || cache->owner == NULL) ? registry.heaps : next;
}

/* Gives this thread a cache if it may have one. The first call starts the allocator, perhaps
   before any constructor has run. */
void registry_attach_slowly(void);

static inline void registry_attach(void) {
  if (unlikely(!local_has_cache())) {
    registry_attach_slowly();
  }
}

/* Closes the gate, and waits until no other thread is inside. */
void registry_close_gate(GateState state);

/* In the child of a fork. The other threads may have been halfway through a push or a pop, so the
   blocks in their caches are lost. */
void registry_forget_other_threads(void);

/* For a library that may be unloaded, at its start and at its end. The mutex by which a thread's
   death is seen is on a list of that thread's, and so could never be unmapped. */
void registry_forgo_watching_deaths(void);
void registry_stop_watching_exits(void);

/* The rest are called inside the gate. */

/* Parks the cache of a thread that has died without giving it back. It needs the lock. */
void registry_park_if_dead(Cache *cache);

/* This thread's new cache for a private arena, or NULL. */
Cache *registry_add_heap_cache(Arena *arena);

/* Empties and frees a cache that no thread will use again. */
void registry_destroy(Cache *cache);

/* The same for every cache. The caller has none. */
void registry_destroy_all(void);

/* Destroys the caches of threads that have ended, if they were last seen before this time. False if
 * the deadline cut that short. */
bool registry_destroy_parked(uint64_t seen_before, Deadline deadline);
