/* Gives each thread a cache and an arena, and recycles the cache when the thread ends. */
#pragma once

#include "alloc/cache.h"

/* Guards the list of caches and the making of shared arenas. It is taken before arenas' locks. */
extern HIDDEN Lock threads_lock;

/* The calling thread's cache, which it gets on the first call. NULL if it is past its destructors
   or there is no memory for one. */
Cache *threads_attach(void);

static inline Cache *threads_cache(void) {
  return likely(thread_cache != &no_cache) ? thread_cache : threads_attach();
}

/* The arena that the calling thread draws on, whether or not it has a cache. */
static inline Arena *threads_arena(void) {
  Cache *cache = threads_cache();
  return cache != NULL ? cache->arena : arenas[1];
}

/* Where a shared arena's large blocks come from: its annex, or failing that, itself. */
Arena *threads_annex(Arena *arena);

/* Empties the caches that wait for a new thread. */
void threads_flush_parked(void);

/* Whether `block` is the one that some thread freed last in its class. */
bool threads_just_freed(SizeClass size_class, const Block *block);

typedef struct ThreadFigures {
  size_t attached; /* threads that have a cache */
  size_t cached;   /* bytes */
} ThreadFigures;

ThreadFigures threads_figures(void);

/* Ending threads no longer call into this code. */
void threads_stop_watching_exits(void);

/* In the child of a fork, with the lock held: forgets the threads that did not come along. */
void threads_after_fork(void);
