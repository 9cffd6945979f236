/* An arena owns slabs and extents. Threads share up to about one arena a processor, each with a
   page heap of its own. A first-class heap is a private arena, and so is the one that holds the
   allocator's own records; those cut their memory from a shared arena's page heap. */
#pragma once

#include "alloc/arena/page_heap.h"
#include "alloc/arena/transfer.h"

enum {
  SHARED_ARENAS_MAX = 128,
  METADATA_ARENA = SHARED_ARENAS_MAX, /* the ids below it are shared arenas */
  ARENAS_MAX = 1 << 16,
};

/* Anyone may read the figures. */
typedef struct SlabClass {
  size_t out;      /* bytes in blocks that are live or in a cache */
  uint32_t spare;  /* free blocks in its slabs */
  PageId partial;  /* the slabs that have any, in a ring that new ones join at the end */
  uint32_t listed; /* how many those are */
  uint32_t unseen; /* how many of them sparse.c has not looked at since the last free */
  uint8_t warmth;  /* ticks until its slabs count as unneeded */
} SlabClass;

/* The lock guards all that is not fixed. A private arena's comes before a shared one's. */
typedef struct Arena {
  _Alignas(CACHE_LINE) Lock lock;
  size_t visits;            /* times that the lock was taken; anyone may read it */
  struct SharedArena *home; /* fixed: whose page heap it uses */
  size_t out;               /* bytes in blocks of its slabs that are live or in a cache */
  ArenaId id;               /* fixed */
  /* A private arena counts its other blocks in `out` too, can list all that it owns, and may have a
     limit. Anyone may read the figures. */
  bool is_private;          /* fixed */
  PageId full;              /* its full slabs and its extents */
  size_t limit;             /* on `out`, or zero */
  struct Mapping *mappings; /* its mappings */
  size_t slab_bytes;        /* in its slabs */
  SlabClass classes[SLAB_CLASSES_END];
} Arena;

typedef struct SharedArena {
  Arena arena;   /* whose lock guards the next five */
  size_t parked; /* heap.idle, as the page layer last heard */
  size_t missed; /* earned by lacking pages after another arena took some; anyone may read it */
  PageHeap heap;
  uint64_t mixed_filled[2]; /* a bit for each of the next that is not empty; anyone may read it */
  PageId mixed[SLAB_CLASSES_END]; /* mixed pages, by the largest class that may fit in them */
  /* Anyone, atomically: chains of blocks that were freed while the lock was held. */
  _Alignas(CACHE_LINE) void *inbox[2];
  uint32_t fetching; /* anyone, atomically: threads that have gone to the page layer for it */
  bool was_robbed; /* anyone, atomically: another arena has taken pages since it last lacked any */
  Transfer transfer;
} SharedArena;

/* By id; NULL for one that is not in use. Anyone may read it with load_acquire. */
extern HIDDEN Arena *arenas[ARENAS_MAX];
extern HIDDEN Arena metadata_arena;

/* Anyone, atomically: one more than the highest id of a shared arena. */
extern HIDDEN size_t shared_arenas_end;

/* Taken to add or remove an arena, or to go through the private ones. It comes before any arena's.
 */
extern HIDDEN Lock arenas_lock;

/* One more than the highest id so far. It needs that lock. */
size_t arenas_end(void);

#define FOR_EACH_SHARED_ARENA(shared)                                                              \
  for (size_t id = 0, end = load_acquire(&shared_arenas_end); id < end; id++)                      \
    for (SharedArena * (shared) = (SharedArena *)load_acquire(&arenas[id]); (shared) != NULL;      \
         (shared) = NULL)

/* The shared arena with this id, which is made if need be. The first call must be for id 0. */
SharedArena *arena_shared(size_t id);

/* Gives a zeroed arena an id and makes it private. False if there is no id left. */
bool arena_add_private(Arena *arena, SharedArena *home);
void arena_remove_private(const Arena *arena);

static inline void arena_lock(Arena *arena) {
  lock_acquire(&arena->lock);
  counter_add(&arena->visits, 1);
}

/* Gives up at once, or after a moment if it `may_spin`. */
static inline bool arena_try_lock(Arena *arena, bool may_spin) {
  bool is_locked = lock_try(&arena->lock) || (may_spin && lock_spin(&arena->lock));
  if (likely(is_locked)) {
    counter_add(&arena->visits, 1);
  }
  return is_locked;
}

/* Bytes in its slabs and extents. It needs no lock. */
static inline size_t arena_in_use(const SharedArena *shared) {
  return load_relaxed(&shared->arena.slab_bytes) + load_relaxed(&shared->heap.in_extents);
}

/* Tells the page layer how much the page heap holds. It needs the lock. */
void arena_report(SharedArena *shared);

/* The page layer's count is one for all arenas, so the more there are, the less often each reports.
 */
ALWAYS_INLINE void arena_unlock(Arena *arena) {
  enum { REPORT_STEP = 128 << 10 };
  if (likely(!arena->is_private)) {
    SharedArena *shared = (SharedArena *)arena;
    size_t change =
        max_size(shared->heap.idle, shared->parked) - min_size(shared->heap.idle, shared->parked);
    if (unlikely(change > REPORT_STEP) &&
        (change > shared->parked / 2 || change > REPORT_STEP * load_relaxed(&shared_arenas_end))) {
      arena_report(shared);
    }
  }
  lock_release(&arena->lock);
}

/* Where a thread allocates. */
typedef struct ArenaChoice {
  Arena *arena;
  bool has_moved; /* lately. Each move strands free space between the thread's old blocks */
} ArenaChoice;

Arena *arena_lock_elsewhere(ArenaChoice *choice);

/* Returns an arena that it has locked. A thread stays with a shared one until it finds another
   thread there, and then moves to its processor's, so a process has as many as it has shown a need
   for. It does not wait for a holder that is not running. */
ALWAYS_INLINE Arena *arena_lock_chosen(ArenaChoice *choice) {
  return likely(arena_try_lock(choice->arena, false)) ? choice->arena
                                                      : arena_lock_elsewhere(choice);
}

/* The arena that owns a block which is not free there, and its page's entry. That stays the same
   while the arena is locked. */
ALWAYS_INLINE Arena *arena_of(const void *block, PageEntry *entry) {
  Position position = position_of(block);
  const PageEntry *place = entry_at(position / PAGE);
  for (;;) {
    *entry = entry_read(place);
    uint32_t offset = entry_offset(*entry, block);
    if (unlikely(!entry_may_lead_to_block(*entry, offset))) {
      misuse_no_block(block, "free");
    }
    ArenaId id = load_acquire(&page_at((position - offset) / PAGE)->arena);
    /* If a slab has become mixed pages meanwhile, its descriptor may have another use by now. */
    if (likely(entry_read(place).word == entry->word)) {
      return load_acquire(&arenas[id]);
    }
  }
}

/* The bytes that a private arena's limit leaves, if `replaced` bytes are about to be freed. */
static inline size_t arena_room(const Arena *arena, size_t replaced) {
  size_t limit = load_relaxed(&arena->limit);
  return limit != 0 ? excess_of(limit, excess_of(load_relaxed(&arena->out), replaced)) : SIZE_MAX;
}

/* Counts a block toward a private arena's `out`, if its limit allows; and takes that back. */
bool arena_charge(Arena *arena, size_t size, size_t replaced);
void arena_refund(Arena *arena, size_t size);

/* Counts blocks of a slab's class as out, or as back if `blocks` is negative. It needs the lock. */
ALWAYS_INLINE void arena_count_out(Arena *arena, SizeClass size_class, ptrdiff_t blocks) {
  ASSERT(lock_is_held(&arena->lock));
  counter_add(&arena->classes[size_class].out, (size_t)blocks * class_size(size_class));
  counter_add(&arena->out, (size_t)blocks * class_size(size_class));
}
