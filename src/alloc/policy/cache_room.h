/* How much room a thread cache gives each size class. These are pure functions.

   A class's room doubles when it misses, up to what the cache's share allows. The share is earned:
   it rises with every miss that it causes, and falls as time passes, so it settles where misses
   take about a hundredth of the thread's time. A budget bounds what all its classes hold. */
#pragma once

#include "os/base.h"

enum {
  /* A thread looks at the clock after allocating this many bytes. */
  INTERVAL_BYTES = 128 << 10,
  /* A refill moves at most this many blocks, which is enough to hide the cost of the lock. */
  BATCH_MAX = 64,
  ROOM_MAX = 2048,
  /* Enough for a small class to be refilled in whole cache lines, which threads should not share.
   */
  SHARE_FIRST = 2048,
  /* While the heap is not growing, a cache may hold this many budgets. */
  BUDGETS_HELD = 3,
};

/* About what glibc lets a thread keep. */
#define BUDGET_OWN (192 * KIB)
/* Enough for a processor's thread to take and return a few hundred large buffers at a time. */
#define BATCH_ROOM (32 * MIB)

typedef struct Budget {
  size_t blocks; /* bytes that may lie in a cache while it misses */
  size_t room;   /* bytes of room, for a program that fills and empties it in large batches */
} Budget;

/* Each of the `caches` has a little of its own. They divide `part_of_heap`, and an amount for each
   one that can be `running` at once. `headroom` is what a memory limit leaves, or SIZE_MAX. */
static inline Budget cache_budget(size_t part_of_heap, size_t caches, size_t running,
                                  size_t headroom) {
  size_t blocks = BUDGET_OWN + (running * 2 * BUDGET_OWN + part_of_heap) / caches;
  size_t room = min_size(4 * blocks + running * BATCH_ROOM / caches, headroom / 8 / caches);
  return (Budget){min_size(blocks, room / 4), room};
}

/* It falls with the square root of the size. Misses fall with the square of the room, so equal
   bytes for every class would starve the large ones for little gain to the small. */
static inline size_t room_for_share(size_t share, size_t size) {
  return share >> (6 + highest_bit(size) / 2);
}

/* The room that a class wants after a miss. A thread that only frees needs no more than a batch. */
static inline size_t room_after_miss(size_t room, size_t size, bool overflowed) {
  if (overflowed && room >= BATCH_MAX) {
    return max_size(room - room / 8, BATCH_MAX);
  }
  size_t first = max_size(room_for_share(SHARE_FIRST, size), 1);
  return clamp_size(2 * room, first, overflowed ? BATCH_MAX : ROOM_MAX);
}

/* A miss costs about as much as moving eight blocks. */
static inline size_t share_after_miss(size_t share, size_t blocks_flushed) {
  return share + share / 512 * (8 + blocks_flushed) / 8;
}

/* For each step of the coarse clock, which is a few milliseconds, and for exceeding the budget. */
static inline size_t share_lowered(size_t share) {
  return share - share / 4;
}
