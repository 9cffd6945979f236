/* The interval between samples, which follows the process so that they come at a bounded rate. */
#pragma once

#include "os/base.h"

typedef struct PaceRule {
  uint64_t least, most; /* the interval's bounds, in bytes */
  uint32_t batch;       /* so many samples that come too fast double it */
  uint32_t rate;        /* samples a second */
} PaceRule;

/* Anyone, atomically. A lost update costs a few more samples. */
typedef struct SamplePace {
  uint64_t batch_start, batch_samples;
} SamplePace;

/* Counts a sample taken at `now`, in nanoseconds, and returns the interval for the next ones. */
uint64_t pace_next_interval(SamplePace *pace, PaceRule rule, uint64_t interval, uint64_t now);

/* For a heap of `held` bytes that is sampled from the start or for a while. */
static inline PaceRule pace_for_profile(uint64_t least, size_t held) {
  return (PaceRule){least, max_size(8 * MIB, held / 64), 64, 1000};
}
