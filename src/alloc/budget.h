/* Policy: how much a thread may cache, and how many blocks move at a time. */
#pragma once

#include "alloc/sizes.h"

enum {
  /* A new thread's budget: a thread that then falls asleep holds less than this. */
  EARNED_START = 12 << 10,
  /* A busy thread earns its way up to this, by running out of blocks that it lately flushed. */
  EARNED_MAX = 512 << 10,
  EARNED_BLOCKS_MAX = 32, /* or up to this many of the blocks, if they are large */
  EARNED_A_MISS = 16,

  /* The part that follows the heap's size ends here, where it has outgrown the processor's cache.
   */
  SHARE_MAX = 4 << 20,

  /* A stock that has flushed this much in a row is not going to need its blocks again. */
  SURPLUS_FINAL = 512 << 10,
  /* And at this much, the program is tearing its heap down. */
  SURPLUS_TEARDOWN = 2 << 20,
};

/* The bytes that a thread's stocks may reserve. They are half full on average. */
static inline size_t budget_for(size_t earned, size_t bytes_in_use, size_t percent) {
  return earned + min_size(2 * bytes_in_use * percent / 100, SHARE_MAX);
}

static inline size_t earned_after_miss(size_t earned, size_t size, size_t surplus) {
  size_t raised = earned + EARNED_A_MISS + min_size(surplus, SURPLUS_FINAL) / 256;
  return raised <= max_size(EARNED_MAX, EARNED_BLOCKS_MAX * size) ? raised : earned;
}

/* While the heap is being torn down, each cached block pins a page that could have gone back. */
static inline size_t earned_while_shrinking(size_t earned, size_t flushed) {
  return earned > 4 * EARNED_START + flushed / 8 ? earned - flushed / 8 : earned;
}

/* A thread whose frees feed other threads earns enough to send them in full batches. */
static inline size_t earned_after_passing_on(size_t earned, size_t flushed) {
  return earned < EARNED_MAX ? earned + flushed / 8 : earned;
}

/* The capacity that makes a lock cheap for each block. Any stock in use may grow to this. */
static inline size_t batch_capacity(size_t size) {
  return clamp_size((24 << 10) / size, 1, 128);
}

/* The capacity that a stock may grow to by missing. */
static inline size_t largest_capacity(size_t size) {
  return clamp_size((128 << 10) / size, 32, 4096);
}

/* How many blocks to fetch into a stock that has run empty `drought` times in a row before.
   Small ones come in fours, which fill cache lines. Medium ones come few at a time while frees also
   feed the stock, since cutting them early fragments the heap. */
static inline size_t refill_count(size_t size, size_t capacity, size_t drought) {
  if (size <= SMALL_MAX) {
    return clamp_size(align_down(drought > 1 ? capacity : capacity / 2, 4), 4, 256);
  }
  return drought > 3 ? clamp_size(capacity, 1, batch_capacity(size))
                     : clamp_size((4 << 10) / size, 1, capacity / 2 + 1);
}
