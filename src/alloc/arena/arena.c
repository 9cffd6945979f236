#include "alloc/arena/arena.h"

enum { SPARE_ARENAS = 2 };

Arena *arenas[ARENAS_MAX];
Arena metadata_arena;
size_t shared_arenas_end;
Lock arenas_lock;

static SharedArena shared_arenas[SHARED_ARENAS_MAX];

/* All under the lock. */
static ArenaId unused_ids[ARENAS_MAX];
static size_t unused_count;
static size_t private_ids;

size_t arenas_end(void) {
  ASSERT(lock_is_held(&arenas_lock));
  return METADATA_ARENA + 1 + private_ids;
}

static void publish(Arena *arena, size_t id, SharedArena *home) {
  arena->id = (ArenaId)id;
  arena->home = home;
  arena->is_private = id >= METADATA_ARENA;
  store_release(&arenas[id], arena);
}

SharedArena *arena_shared(size_t id) {
  SharedArena *shared = &shared_arenas[id];
  if (unlikely(load_acquire(&arenas[id]) == NULL)) {
    lock_acquire(&arenas_lock);
    if (shared_arenas_end == 0) {
      publish(&metadata_arena, METADATA_ARENA, shared);
    }
    if (arenas[id] == NULL) {
      shared->heap.tag = (uint8_t)(id + 1);
      publish(&shared->arena, id, shared);
      store_release(&shared_arenas_end, max_size(shared_arenas_end, id + 1));
    }
    lock_release(&arenas_lock);
  }
  return shared;
}

void arena_report(SharedArena *shared) {
  ASSERT(lock_is_held(&shared->arena.lock));
  pages_park(&alloc_pages, (ptrdiff_t)(shared->heap.idle - shared->parked));
  shared->parked = shared->heap.idle;
}

Arena *arena_lock_elsewhere(ArenaChoice *choice) {
  size_t most = load_relaxed(&options.arenas) != 0
                    ? min_size(load_relaxed(&options.arenas), SHARED_ARENAS_MAX)
                    : SHARED_ARENAS_MAX;
  if (!choice->arena->is_private) {
    if (!choice->has_moved) {
      Arena *near = &arena_shared(os_current_cpu() % most)->arena;
      *choice = (ArenaChoice){near, near != choice->arena};
    }
    if (arena_try_lock(choice->arena, true)) {
      return choice->arena;
    }
    /* With more than a few spare ones, a crowd of threads would each strand some memory. */
    for (size_t id = 0; id < min_size(most, os_known_cpus() + SPARE_ARENAS); id++) {
      if (arena_try_lock(&arena_shared(id)->arena, false)) {
        return &shared_arenas[id].arena;
      }
    }
  }
  arena_lock(choice->arena);
  return choice->arena;
}

bool arena_add_private(Arena *arena, SharedArena *home) {
  lock_acquire(&arenas_lock);
  size_t id = unused_count != 0 ? unused_ids[--unused_count] : arenas_end();
  if (id < ARENAS_MAX) {
    private_ids += id == arenas_end();
    publish(arena, id, home);
  }
  lock_release(&arenas_lock);
  return id < ARENAS_MAX;
}

void arena_remove_private(const Arena *arena) {
  lock_acquire(&arenas_lock);
  store_relaxed(&arenas[arena->id], NULL);
  unused_ids[unused_count++] = arena->id;
  lock_release(&arenas_lock);
}

bool arena_charge(Arena *arena, size_t size, size_t replaced) {
  if (!arena->is_private) {
    return true;
  }
  arena_lock(arena);
  bool fits = size <= arena_room(arena, replaced);
  counter_add(&arena->out, fits ? size : 0);
  arena_unlock(arena);
  return fits;
}

void arena_refund(Arena *arena, size_t size) {
  if (arena->is_private) {
    arena_lock(arena);
    counter_add(&arena->out, -size);
    arena_unlock(arena);
  }
}
