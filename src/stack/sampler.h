/* Choosing which allocations a heap profile counts.
 *
 * Each thread counts down the bytes that it allocates. Whenever the count runs out, after a random
 * distance whose mean is the interval, the block at hand stands for one interval's worth of bytes.
 * A block too big to be missed stands for itself instead, and does not move the count. */
#pragma once

#include "os/base.h"

/* One thread's. Usable when zeroed. */
typedef struct Sampler {
  int64_t countdown;
  uint64_t interval;     /* that the countdown was drawn for, or zero to start afresh */
  uint64_t random_state; /* zero until the first block has been weighed */
} Sampler;

/* Takes `size` from the countdown, unless that would use it up. Then the block must be weighed. */
ALWAYS_INLINE bool sampler_skips(Sampler *sampler, size_t size) {
  if (unlikely(size >= (size_t)sampler->countdown)) {
    return false;
  }
  sampler->countdown -= (int64_t)size;
  return true;
}

static inline void sampler_restart(Sampler *sampler) {
  sampler->countdown = 0;
  sampler->interval = 0;
}

/* Takes `size` from the countdown, and returns how many bytes the block stands for, or zero. The
 * interval may change from call to call. */
uint64_t sampler_weigh(Sampler *sampler, size_t size, uint64_t interval);

/* For a sampler that has weighed a block. */
uint64_t sampler_random_below(Sampler *sampler, uint64_t limit);
