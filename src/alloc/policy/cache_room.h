/* How much room a thread cache gives each size class. These are pure functions.

   The rule: a class earns room with each miss, and loses an eighth of it with each step of the
   clock. So room goes where a byte saves the most misses, and a class that is not used has none.
   The control is the budget, which a cache is cut back to before the heap may grow. */
#pragma once

#include "os/base.h"

enum {
  /* What a miss earns. At the coarse clock's 250 steps a second, a thread that spends a hundredth
     of its time on misses settles at a few MiB. */
  MISS_EARNS = 2048,
  /* A whole list goes back to its slabs in some tens of microseconds. */
  ROOM_MAX = 2048,
  /* Bytes that a thread allocates between two looks at the clock. */
  INTERVAL_LEAST = 256,
  INTERVAL_MOST = 512 << 10,
};

/* About what glibc lets a thread keep. */
#define BUDGET_OWN (192 * KIB)
/* Enough for a few blocks of each size that a busy thread uses. */
#define BUDGET_RUNNING MIB
/* Enough for a processor's thread to take and return a few hundred large buffers at a time. */
#define BATCH_ROOM (32 * MIB)

typedef struct Budget {
  size_t blocks; /* bytes that may lie in a cache while the heap grows */
  size_t room;   /* bytes of room, for a program that fills and empties it in large batches */
} Budget;

/* Each of the `caches` has a little of its own. They divide `part_of_heap`, and an amount for each
   one that can be `running` at once. `headroom` is what a memory limit leaves, or SIZE_MAX. */
static inline Budget cache_budget(size_t part_of_heap, size_t caches, size_t running,
                                  size_t headroom) {
  size_t blocks = BUDGET_OWN + (running * BUDGET_RUNNING + part_of_heap) / caches;
  size_t room = min_size(4 * blocks + BATCH_ROOM * running / caches, headroom / 32 / caches);
  return (Budget){min_size(blocks, room / 4), room};
}

/* In these, room is in bytes, of which a class uses the whole blocks. The first misses earn less,
   since many threads never need more. */
static inline size_t room_after_miss(size_t room, size_t size) {
  return min_size(room + min_size(room + MISS_EARNS / 4, MISS_EARNS), ROOM_MAX * size);
}

static inline size_t room_lowered(size_t room) {
  return excess_of(room, room / 8 + 64);
}

/* Freeing earns room only for chains of a good length. Where nobody wants those it loses room, down
   to less: each block that it held on to could keep a slab from emptying. */
static inline size_t room_after_overflow(size_t room, size_t size, bool is_wanted) {
  size_t enough = is_wanted ? max_size(2 * size, (size_t)32 * MISS_EARNS)
                            : min_size(128 * size, (size_t)8 * MISS_EARNS);
  return room <= enough ? min_size(room_after_miss(room, size), enough)
         : is_wanted    ? room
                        : max_size(room_lowered(room), enough);
}

/* How many blocks a refill fetches: half the room, in whole cache lines, but no more than stay in
   the processor's nearest cache. */
static inline size_t refill_count(size_t room_in_blocks, size_t size) {
  size_t count = min_size(room_in_blocks / 2, max_size((size_t)8 * MISS_EARNS / size, 16));
  return count >= 4 ? align_down(count, 4) : size <= (size_t)2 * CACHE_LINE ? 4 : count + 1;
}

/* How many blocks an overflow gives away: the newer half, or as many as that cache still holds. */
static inline size_t overflow_count(size_t blocks) {
  return min_size(blocks - blocks / 2, ROOM_MAX / 8);
}

/* A thread that sees no time pass looks less often, and one that has missed a tick starts again. */
static inline size_t interval_after_look(size_t interval, bool has_stepped, bool has_ticked) {
  return clamp_size(has_ticked    ? interval / 16
                    : has_stepped ? interval
                                  : 2 * interval,
                    INTERVAL_LEAST, INTERVAL_MOST);
}
