/* How much room a thread cache gives each size class. These are pure functions.

   No class may hold more bytes than the cache's share, which is earned. Every miss raises the share
   by what the miss cost, and every interval of allocation lowers it a little, so it settles where
   misses are cheap beside the work of using that memory. A budget bounds all classes together. */
#pragma once

#include "os/base.h"

enum {
  /* A thread looks at the clock and at its share after allocating this many bytes. */
  INTERVAL_BYTES = 128 << 10,
  /* A refill moves at most this many blocks, which is enough to hide the cost of the lock. */
  BATCH_MAX = 64,
  ROOM_FIRST = 8,
  ROOM_MAX = 2048,
  /* Enough for a small class to be refilled in whole cache lines, which threads should not share.
   */
  SHARE_FIRST = ROOM_FIRST * 2 * CACHE_LINE,
  /* What moving one block earns, what a miss earns beyond that, and what an interval takes back. */
  SHARE_A_BLOCK = 8,
  SHARE_A_MISS = 8 * SHARE_A_BLOCK,
  SHARE_AN_INTERVAL = 2 * SHARE_A_MISS,
};

/* The caches of a process divide this and a percentage of the heap; each has an eighth at least. */
#define BUDGET_BASE (2 * MIB)

/* `headroom` is what a memory limit leaves, or SIZE_MAX. */
static inline size_t cache_budget(size_t held, size_t percent, size_t caches, size_t headroom) {
  size_t pool = BUDGET_BASE + held / 100 * percent;
  caches = max_size(caches, 1);
  return min_size(max_size(pool / caches, BUDGET_BASE / 8), headroom / 16 / caches);
}

/* The room that a class wants after a miss. A thread that only frees needs no more than batches. */
static inline size_t room_after_miss(size_t room, bool overflowed) {
  size_t most = overflowed ? max_size(room, BATCH_MAX) : ROOM_MAX;
  return min_size(max_size(2 * room, ROOM_FIRST), most);
}

static inline size_t share_after_miss(size_t share, size_t blocks_flushed) {
  return share + SHARE_A_MISS + blocks_flushed * SHARE_A_BLOCK;
}

static inline size_t share_after_interval(size_t share) {
  return max_size(excess_of(share, SHARE_AN_INTERVAL), SHARE_FIRST);
}
