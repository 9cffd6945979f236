#include "alloc/arena/arena.h"

Arena *arenas[ARENAS_MAX];
Arena metadata_arena;
Lock arenas_lock;

static Arena shared[PAGE_HEAPS_MAX];

/* All under the lock. */
static ArenaId unused_ids[ARENAS_MAX];
static size_t unused_count;
static size_t private_ids;

size_t arenas_end(void) {
  ASSERT(lock_is_held(&arenas_lock));
  return METADATA_ARENA + 1 + private_ids;
}

static void publish(Arena *arena, size_t id, PageHeap *heap) {
  arena->id = (ArenaId)id;
  arena->heap = heap;
  arena->is_private = id >= METADATA_ARENA;
  store_release(&arenas[id], arena);
}

Arena *arena_shared(size_t id) {
  if (unlikely(load_acquire(&arenas[id]) == NULL)) {
    lock_acquire(&arenas_lock);
    if (page_heap_count == 0) {
      publish(&metadata_arena, METADATA_ARENA, page_heaps);
    }
    if (arenas[id] == NULL) {
      store_release(&page_heap_count, max_size(page_heap_count, id + 1));
      publish(&shared[id], id, &page_heaps[id]);
    }
    lock_release(&arenas_lock);
  }
  return &shared[id];
}

bool arena_add_private(Arena *arena, PageHeap *heap) {
  lock_acquire(&arenas_lock);
  size_t id = unused_count != 0 ? unused_ids[--unused_count] : arenas_end();
  if (id < ARENAS_MAX) {
    private_ids += id == arenas_end();
    publish(arena, id, heap);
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
