/* An arena: a plot, its slabs and a depot under one lock. Each thread draws on one shared arena,
   and most have theirs to themselves. A first-class heap is a private arena.

   Nobody holds two shared arenas' locks at once, except to stop the whole allocator. */
#pragma once

#include "alloc/depot.h"
#include "alloc/slabs.h"

typedef struct Arena {
  Lock lock;
  bool is_private;     /* constant */
  bool is_annex;       /* constant: it holds another arena's large blocks, and has no threads */
  struct Arena *annex; /* set once, under the thread registry's lock */
  size_t used;    /* lock: bytes in blocks that have left it, cached or not. Read unlocked too */
  size_t high;    /* lock: the most that `used` has been since it last collapsed */
  size_t visits;  /* lock: times that it was taken */
  size_t threads; /* the thread registry's lock: caches that draw on it. Read unlocked too */
  Slabs slabs;
  Plot plot;
  Depot depot;
} Arena;

/* Ids up to SHARED_ARENAS_MAX are shared arenas, in order; first-class heaps take the rest. */
enum { SHARED_ARENAS_MAX = 512, ARENA_IDS = UINT16_MAX + 1 };

/* An entry is written once, before the arena has a page. */
extern HIDDEN Arena *arenas[ARENA_IDS];

static inline Arena *arena_at(const Range *range, const void *address) {
  return arenas[owner_at(range, address)];
}

/* Goes through the shared arenas, without a lock. */
#define FOR_EACH_SHARED_ARENA(arena)                                                               \
  for (Arena **slot_ = &arenas[1], *(arena);                                                       \
       slot_ <= &arenas[SHARED_ARENAS_MAX] && ((arena) = load_acquire(slot_)) != NULL; slot_++)

/* Set when an arena's use has halved. Free blocks that wait in depots and in ended threads' caches
   may now be all that holds their pages. Anyone, atomically. */
extern HIDDEN bool arenas_have_collapsed;

/* Makes zeroed memory into an empty arena, and enters it in the table. */
void arena_init(Arena *arena, ArenaId id);

/* Blocks of `size` bytes for a thread's stock: about `wanted`, or a waiting batch of any length.
   None only if memory has run out. */
Batch arena_take_batch(Arena *arena, SizeClass size_class, size_t size, size_t wanted);

/* Takes a batch from a thread of arena `from`. It goes to the depot of its first block's arena if
   that is another one with room, and is otherwise dissolved. Returns whether it went to a depot. */
bool arena_give_batch(const Arena *from, SizeClass size_class, Batch batch);

/* Frees each block into the slab or the plot that it came from, taking each lock once. */
void arena_dissolve(SizeClass size_class, Batch batch);

/* One medium block; see plot_take and plot_resize. */
void *arena_take_medium(Arena *arena, size_t size, size_t alignment, Span *zero);
bool arena_resize_medium(Arena *arena, void *block, size_t least, size_t wanted);
void arena_give_medium(Arena *arena, void *block);

/* Whether `block` is free in this arena's depot or slabs. */
bool arena_holds_free(Arena *arena, SizeClass size_class, const Block *block);

/* Dissolves the batches in the depot. */
void arena_empty_depot(Arena *arena);

/* Hands every free page back to the supply. */
void arena_trim(Arena *arena);
