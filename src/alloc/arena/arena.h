/* An arena owns slabs and extents, which it cuts from a page heap. Threads share up to one arena a
   processor, each with a page heap of its own. A first-class heap is a private arena, and so is the
   one that holds the allocator's own records. */
#pragma once

#include "alloc/arena/page_heap.h"

enum {
  ARENAS_MAX = 1 << 16,
  METADATA_ARENA = PAGE_HEAPS_MAX, /* the ids below it are shared arenas */
};

typedef struct SlabClass {
  PageId partial; /* slabs with free blocks, the one that has waited longest first */
  PageId dormant; /* the same, for those whose free pages have been purged */
  size_t out;     /* bytes in blocks that are live or in a thread cache; anyone may read it */
  uint32_t count; /* anyone, atomically: its slabs, full ones too */
  uint8_t warmth; /* ticks until its slabs count as unneeded */
} SlabClass;

/* The lock guards all that is not fixed. */
typedef struct Arena {
  _Alignas(CACHE_LINE) Lock lock;
  size_t visits;  /* times that the lock was taken; anyone may read it */
  PageHeap *heap; /* fixed */
  ArenaId id;     /* fixed */
  /* A private arena can list all that it owns, and may have a limit. Anyone may read the figures.
   */
  bool is_private;          /* fixed */
  PageId full;              /* its full slabs and its extents */
  struct Mapping *mappings; /* its mappings */
  size_t out;               /* bytes in all blocks that are live or in a thread cache */
  size_t limit;             /* on `out`, or zero */
  size_t slab_bytes;        /* anyone, atomically: in its slabs, for the metadata arena alone */
  SlabClass classes[SLAB_CLASSES_END];
} Arena;

/* By id; NULL for one that is not in use. Anyone may read it with load_acquire. */
extern HIDDEN Arena *arenas[ARENAS_MAX];
extern HIDDEN Arena metadata_arena;

/* Taken to add or remove an arena, or to go through the private ones. It comes before any arena's.
 */
extern HIDDEN Lock arenas_lock;

/* One more than the highest id so far. It needs that lock. */
size_t arenas_end(void);

#define FOR_EACH_SHARED_ARENA(arena)                                                               \
  for (size_t id = 0, end = load_acquire(&page_heap_count); id < end; id++)                        \
    for (Arena * (arena) = load_acquire(&arenas[id]); (arena) != NULL; (arena) = NULL)

/* The shared arena with this id, which is made if need be. The first call must be for id 0. */
Arena *arena_shared(size_t id);

/* Gives a zeroed arena an id and makes it private. False if there is no id left. */
bool arena_add_private(Arena *arena, PageHeap *heap);
void arena_remove_private(const Arena *arena);

static inline void arena_lock(Arena *arena) {
  lock_acquire(&arena->lock);
  counter_add(&arena->visits, 1);
}

static inline void arena_unlock(Arena *arena) {
  lock_release(&arena->lock);
}

/* The bytes that a private arena's limit leaves, if `replaced` bytes are about to be freed. */
static inline size_t arena_room(const Arena *arena, size_t replaced) {
  size_t limit = load_relaxed(&arena->limit);
  return limit != 0 ? excess_of(limit, excess_of(load_relaxed(&arena->out), replaced)) : SIZE_MAX;
}

/* Counts a block toward a private arena's `out`, if its limit allows; and takes that back. */
bool arena_charge(Arena *arena, size_t size, size_t replaced);
void arena_refund(Arena *arena, size_t size);
