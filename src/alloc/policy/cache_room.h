/* How much room a thread cache gives each size class. These are pure functions.

   A class's room doubles when it misses, up to what the cache's share allows. The share is earned:
   it rises with every miss that it causes, and falls as time passes, so it settles where misses
   take about a hundredth of the thread's time. A budget bounds what a cache holds while the heap
   grows.
 */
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
  /* While the heap is not growing, a cache may hold this many budgets, and have room for more. */
  BUDGETS_HELD = 3,
  BUDGETS_OF_ROOM = 12,
};

/* Each running thread has this, and its part of a percentage of the heap. */
#define BUDGET_BASE (768 * KIB)

/* `headroom` is what a memory limit leaves, or SIZE_MAX. */
static inline size_t cache_budget(size_t held, size_t percent, size_t running, size_t headroom) {
  return min_size(BUDGET_BASE + held / 100 * percent / running,
                  headroom / 8 / BUDGETS_OF_ROOM / running);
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
