#include "alloc/threads.h"

#include "alloc/alloc.h"
#include "os/options.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum {
  /* With this many arenas a processor, two running threads seldom share one. */
  ARENAS_A_CPU = 2,
  /* Caches that keep their blocks for the next threads of a pool. The rest are emptied. */
  PARKED_A_CPU = 4,
  /* Caches checked for a dead owner before a new one is made. */
  OBITUARIES = 4,
};

typedef enum Standing { VACANT, PARKED, ATTACHED, LOST } Standing;

/* The registry's lock guards all but the cache. */
typedef struct Seat {
  Cache cache;
  struct Seat *next;      /* among all seats */
  struct Seat *next_idle; /* among the parked, or the vacant */
  Standing standing;
  /* A thread that first allocates after its destructors have run never gives its cache back.
     It holds this robust mutex, which the kernel marks when it dies. */
  bool watched;
  pthread_mutex_t alive;
} Seat;

Lock threads_lock;

/* All under the lock. */
static struct {
  Seat *seats, *parked, *vacant;
  Seat *next_to_check;
  size_t parked_count;
  size_t arena_count;
  size_t cpus; /* zero until a second thread needs to know */
  bool has_key;
  pthread_key_t key;
} registry;

static Arena first_arena;
static _Thread_local bool has_ended;

static size_t cpus(void) {
  if (registry.cpus == 0) {
    registry.cpus = os_allowed_cpus();
  }
  return registry.cpus;
}

static Arena *add_arena(bool is_annex) {
  Arena *arena = supply_record(sizeof *arena);
  if (arena != NULL) {
    arena->is_annex = is_annex;
    arena_init(arena, (ArenaId)++registry.arena_count);
  }
  return arena;
}

/* Half of the ids are left for annexes. */
static size_t arenas_max(void) {
  size_t allowed = min_size(load_relaxed(&alloc_tuning.arenas_max), SHARED_ARENAS_MAX / 2);
  return min_size(ARENAS_A_CPU * max_size(cpus(), 2), allowed);
}

static Arena *least_busy_arena(void) {
  Arena *best = &first_arena;
  size_t count = 0;
  FOR_EACH_SHARED_ARENA(arena) {
    count += !arena->is_annex;
    best = !arena->is_annex && arena->threads < best->threads ? arena : best;
  }
  Arena *added = best->threads != 0 && count < arenas_max() ? add_arena(false) : NULL;
  return added != NULL ? added : best;
}

Arena *threads_annex(Arena *arena) {
  Arena *annex = load_acquire(&arena->annex);
  if (unlikely(annex == NULL)) {
    lock_acquire(&threads_lock);
    annex = arena->annex != NULL ? arena->annex : add_arena(true);
    store_release(&arena->annex, annex);
    lock_release(&threads_lock);
  }
  return annex != NULL ? annex : arena;
}

static void count_thread(Arena *arena, size_t change) {
  store_relaxed(&arena->threads, arena->threads + change);
}

static void park(Seat *seat) {
  count_thread(seat->cache.arena, -(size_t)1);
  seat->standing = PARKED;
  seat->next_idle = registry.parked;
  registry.parked = seat;
  registry.parked_count++;
}

static Seat *unpark(void) {
  Seat *seat = registry.parked;
  registry.parked = seat->next_idle;
  registry.parked_count--;
  return seat;
}

static void vacate(Seat *seat) {
  cache_flush(&seat->cache);
  seat->standing = VACANT;
  seat->next_idle = registry.vacant;
  registry.vacant = seat;
}

static void watch(Seat *seat) {
  pthread_mutexattr_t robust;
  pthread_mutexattr_init(&robust);
  seat->watched = pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0 &&
                  pthread_mutex_init(&seat->alive, &robust) == 0 &&
                  pthread_mutex_trylock(&seat->alive) == 0;
  pthread_mutexattr_destroy(&robust);
}

static void unwatch(Seat *seat) {
  if (seat->watched) {
    pthread_mutex_unlock(&seat->alive);
    pthread_mutex_destroy(&seat->alive);
    seat->watched = false;
  }
}

static void park_the_dead(void) {
  for (int i = 0; i < OBITUARIES && registry.seats != NULL; i++) {
    Seat *seat = registry.next_to_check != NULL ? registry.next_to_check : registry.seats;
    registry.next_to_check = seat->next;
    if (seat->watched && pthread_mutex_trylock(&seat->alive) == EOWNERDEAD) {
      pthread_mutex_consistent(&seat->alive);
      unwatch(seat);
      park(seat);
    }
  }
}

static void detach(void *value) {
  Seat *seat = value;
  thread_cache = (Cache *)&no_cache;
  has_ended = true;
  lock_acquire(&threads_lock);
  bool stays_whole = registry.parked_count < PARKED_A_CPU * cpus();
  if (!stays_whole) {
    lock_release(&threads_lock);
    cache_flush(&seat->cache);
    lock_acquire(&threads_lock);
  }
  unwatch(seat);
  park(seat);
  if (!stays_whole) {
    vacate(unpark());
  }
  lock_release(&threads_lock);
}

/* The first call into the allocator comes here, perhaps before any constructor has run. */
static void begin(void) {
  options_load_from(environ);
  block_secret = (os_random() & ~(uintptr_t)(ALIGNMENT - 1)) | SECRET_LOW_BITS;
  arena_init(&first_arena, (ArenaId)++registry.arena_count);
  registry.has_key = pthread_key_create(&registry.key, detach) == 0;
}

static Seat *find_seat(void) {
  if (registry.parked == NULL && registry.vacant == NULL) {
    park_the_dead();
  }
  if (registry.parked != NULL) {
    Seat *seat = unpark();
    seat->cache.arena = least_busy_arena();
    return seat;
  }
  Seat *seat = registry.vacant;
  if (seat != NULL) {
    registry.vacant = seat->next_idle;
    seat->cache.arena = least_busy_arena();
  } else if ((seat = supply_record(sizeof *seat)) != NULL) {
    cache_init(&seat->cache, least_busy_arena());
    seat->next = registry.seats;
    registry.seats = seat;
  }
  return seat;
}

Cache *threads_attach(void) {
  if (has_ended) {
    return NULL;
  }
  int saved = errno;
  lock_acquire(&threads_lock);
  if (registry.arena_count == 0) {
    begin();
  }
  Seat *seat = find_seat();
  if (seat != NULL) {
    seat->standing = ATTACHED;
    count_thread(seat->cache.arena, 1);
    if (!os_single_threaded()) {
      watch(seat);
    }
    thread_cache = &seat->cache;
  }
  bool has_key = registry.has_key;
  lock_release(&threads_lock);
  if (seat != NULL && has_key) {
    pthread_setspecific(registry.key, seat); /* This may call calloc, which now has a cache. */
  }
  errno = saved;
  return seat != NULL ? &seat->cache : NULL;
}

void threads_flush_parked(void) {
  lock_acquire(&threads_lock);
  while (registry.parked != NULL) {
    vacate(unpark());
  }
  lock_release(&threads_lock);
}

/* A thread updates `first` before it lets go of a block, so a match is never stale. */
static PEEKS_AT_OTHER_THREADS bool is_first(const Cache *cache, SizeClass size_class,
                                            const Block *block) {
  return cache->first[size_class] == block;
}

bool threads_just_freed(SizeClass size_class, const Block *block) {
  lock_acquire(&threads_lock);
  const Seat *seat = registry.seats;
  while (seat != NULL && (seat->standing == LOST || !is_first(&seat->cache, size_class, block))) {
    seat = seat->next;
  }
  lock_release(&threads_lock);
  return seat != NULL;
}

ThreadFigures threads_figures(void) {
  ThreadFigures figures = {0};
  lock_acquire(&threads_lock);
  for (const Seat *seat = registry.seats; seat != NULL; seat = seat->next) {
    figures.attached += seat->standing == ATTACHED;
    figures.cached += cache_bytes(&seat->cache);
  }
  lock_release(&threads_lock);
  return figures;
}

void threads_stop_watching_exits(void) {
  lock_acquire(&threads_lock);
  if (registry.has_key) {
    registry.has_key = false;
    pthread_key_delete(registry.key);
  }
  lock_release(&threads_lock);
}

void threads_after_fork(void) {
  for (Seat *seat = registry.seats; seat != NULL; seat = seat->next) {
    seat->watched = false;
    if (seat->standing == ATTACHED && &seat->cache != thread_cache) {
      /* Its owner may have been halfway through a push, so its blocks cannot be trusted. */
      seat->standing = LOST;
      count_thread(seat->cache.arena, -(size_t)1);
    }
  }
}
