#include "alloc/thread/registry.h"

#include "alloc/arena/give.h"
#include "alloc/arena/metadata.h"
#include "alloc/arena/spill.h"
#include "os/segments.h"

#include <errno.h>
#include <unistd.h>

enum {
  /* Caches that wait whole for the next threads of a pool. Any more are emptied at once. */
  PARKED_MAX = 16,
  /* Caches checked for a dead owner before a new one is made. */
  CHECKS_AN_ATTACH = 4,
};

Registry registry;

/* All under the lock. */
static size_t parked_count, next_heap_place;
static Cache *next_to_check;
static bool has_key;
static pthread_key_t key;

static bool watches_deaths = true; /* set at the start */

static Cache **list_of(const Cache *cache) {
  return cache->owner != NULL ? &registry.heaps : &registry.threads;
}

static void enlist(Cache *cache) {
  cache->previous = NULL;
  cache->next = *list_of(cache);
  if (cache->next != NULL) {
    cache->next->previous = cache;
  }
  *list_of(cache) = cache;
}

static void delist(Cache *cache) {
  registry.cursor = registry.cursor == cache ? registry_next(cache) : registry.cursor;
  *(cache->previous != NULL ? &cache->previous->next : list_of(cache)) = cache->next;
  if (cache->next != NULL) {
    cache->next->previous = cache->previous;
  }
  next_to_check = next_to_check == cache ? cache->next : next_to_check;
}

static void watch(Cache *cache) {
  pthread_mutexattr_t robust;
  pthread_mutexattr_init(&robust);
  cache->is_watched = pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0 &&
                      pthread_mutex_init(&cache->alive, &robust) == 0 &&
                      pthread_mutex_trylock(&cache->alive) == 0;
  pthread_mutexattr_destroy(&robust);
}

static void unwatch(Cache *cache) {
  if (cache->is_watched) {
    pthread_mutex_unlock(&cache->alive);
    pthread_mutex_destroy(&cache->alive);
    cache->is_watched = false;
  }
  counter_add(&registry.attached, SIZE_MAX);
}

static void park(Cache *cache) {
  cache->next_parked = registry.parked;
  store_relaxed(&registry.parked, cache);
  parked_count++;
}

static Cache *unpark(Cache **place) {
  Cache *cache = *place;
  store_relaxed(place, cache->next_parked);
  parked_count--;
  return cache;
}

void registry_park_if_dead(Cache *cache) {
  if (cache->is_watched && pthread_mutex_trylock(&cache->alive) == EOWNERDEAD) {
    pthread_mutex_consistent(&cache->alive);
    unwatch(cache);
    park(cache);
  }
}

static void park_the_dead(size_t checks) {
  for (; checks != 0 && registry.threads != NULL; checks--) {
    Cache *cache = next_to_check != NULL ? next_to_check : registry.threads;
    next_to_check = cache->next;
    registry_park_if_dead(cache);
  }
}

void registry_destroy(Cache *cache) {
  cache_lock(cache);
  cache_reset(cache);
  registry_lock();
  delist(cache);
  registry_unlock();
  give_block(cache);
}

void registry_destroy_all(void) {
  registry.parked = NULL;
  for (Cache *cache; (cache = registry_next(NULL)) != NULL;) {
    registry_destroy(cache);
  }
}

bool registry_destroy_parked(uint64_t seen_before, Deadline deadline) {
  while (load_relaxed(&registry.parked) != NULL) {
    if (deadline_has_passed(deadline)) {
      return false;
    }
    registry_lock();
    Cache **place = &registry.parked;
    while (*place != NULL && load_relaxed(&(*place)->seen) >= seen_before) {
      place = &(*place)->next_parked;
    }
    Cache *cache = *place != NULL ? unpark(place) : NULL;
    registry_unlock();
    if (cache == NULL) {
      break;
    }
    registry_destroy(cache);
  }
  return true;
}

/* A fork handler may be waiting for this thread to end. Its cache is then left to park_the_dead. */
static void detach(void *value) {
  Cache *cache = value;
  /* glibc hands a value that was set after the destructors ran to the next thread on that stack. */
  if (cache != local.cache) {
    local.has_ended = true;
    return;
  }
  local = (Local){.cache = (Cache *)&no_cache, .has_ended = true};
  if (!gate_enter_with(cache->is_watched)) {
    return;
  }
  cache_lock(cache);
  cache_fit_budget(cache);
  cache_unlock(cache);
  registry_lock();
  unwatch(cache);
  bool is_parked = parked_count < PARKED_MAX;
  if (is_parked) {
    park(cache);
  }
  registry_unlock();
  if (!is_parked) {
    registry_destroy(cache);
  }
  gate_leave();
}

static void start(void) {
  options_load_from(environ);
  key_secret = os_random() | 1;
  page_map_start(spill_from_all);
  arena_shared(0);
  has_key = pthread_key_create(&key, detach) == 0;
}

static Cache *find_cache(void) {
  registry_lock();
  if (key_secret == 0) {
    start();
  }
  park_the_dead(registry.parked == NULL ? CHECKS_AN_ATTACH : 0);
  Cache *cache = registry.parked != NULL ? unpark(&registry.parked) : NULL;
  if (cache == NULL) {
    registry_unlock();
    if ((cache = cache_create(&arena_shared(0)->arena)) == NULL) {
      return NULL;
    }
    registry_lock();
    cache->heap_place = next_heap_place++ % HEAP_CACHES;
    enlist(cache);
  }
  counter_add(&registry.attached, 1);
  if (watches_deaths && !os_single_threaded()) {
    watch(cache);
  }
  registry_unlock();
  return cache;
}

void registry_attach_slowly(void) {
  if (local.has_ended || local.depth != 0 || !gate_try_enter()) {
    return;
  }
  int saved = errno;
  Cache *cache = find_cache();
  gate_leave();
  if (cache != NULL) {
    cache->thread_pointer = (uintptr_t)segments_thread_pointer();
    store_relaxed(&cache->seen, os_coarse_now());
    local.cache = cache;
    if (load_relaxed(&has_key)) {
      pthread_setspecific(key, cache); /* This may call calloc, which now has a cache. */
    }
  }
  errno = saved;
}

Cache *registry_add_heap_cache(Arena *arena) {
  Cache *cache = cache_create(arena);
  if (cache != NULL) {
    cache->owner = local.cache;
    registry_lock();
    enlist(cache);
    registry_unlock();
  }
  return cache;
}

/* Whether all threads have been seen outside. Only visitors add caches, and they have left. */
static bool others_have_left(void) {
  registry_lock();
  const Cache *cache = registry.threads;
  while (cache != NULL && ((cache == local.cache && local.depth != 0) ||
                           __atomic_load_n(&cache->is_locked, __ATOMIC_SEQ_CST) == 0)) {
    cache = cache->next;
  }
  registry_unlock();
  return cache == NULL;
}

void registry_close_gate(GateState state) {
  gate_close(state);
  while (!others_have_left()) {
    os_nap();
  }
}

void registry_forget_other_threads(void) {
  registry.threads = registry.parked = registry.cursor = next_to_check = NULL;
  registry.attached = local_has_cache();
  parked_count = 0;
  if (local_has_cache()) {
    local.cache->is_watched = false;
    enlist(local.cache);
  }
  size_t with_room = 0;
  FOR_EACH_CACHE(cache) {
    bool is_lost = cache->owner != NULL && cache->owner != local.cache;
    for (SizeClass size_class = 1; is_lost && size_class < CLASSES_END; size_class++) {
      cache->bins[size_class] = (Bin){.room = cache->bins[size_class].room};
    }
    with_room += cache->room_bytes != 0;
  }
  caches_with_room = with_room;
  gate_forget_other_threads();
}

void registry_forgo_watching_deaths(void) {
  watches_deaths = false;
}

void registry_stop_watching_exits(void) {
  if (__atomic_exchange_n(&has_key, false, __ATOMIC_RELAXED)) {
    pthread_key_delete(key);
  }
}
