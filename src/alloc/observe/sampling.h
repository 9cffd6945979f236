/* Choosing the allocations to count, sample or guard, with no change to a fast path: a thread that
   is watched shortens its countdown to the distance of the next one. */
#pragma once

#include "alloc/observe/watch.h"
#include "alloc/thread/local.h"

/* Whether the thread has nothing to do for this request that a plain miss would not. */
static inline bool sampling_passes(size_t size) {
  return size <= CLASS_MAX && local.countdown > 0 &&
         local.watch_epoch == load_relaxed(&watch.epoch);
}

/* Obeys any request from outside, and says whether the thread is to make the next two calls. */
bool sampling_is_due(size_t size, bool is_diverted);

typedef struct SamplingChoice {
  uint64_t weight; /* the bytes that the block is to stand for, or zero */
  bool is_guarded;
} SamplingChoice;

/* Gives the thread its own countdown back, and counts a request, which the fast path may have taken
   from the countdown already. */
SamplingChoice sampling_choose(size_t size, bool is_counted_down);

/* Follows that, once the request has been served. */
void sampling_resume(void);

/* The stack from the return address `caller` outward, or zero if it cannot be kept. */
StackId sampling_capture(uintptr_t caller);

/* Takes the gate. The block must be one whose freeing is a slow path. */
void sampling_add(Sample sample, Amount allocated);

/* Tells the recorder of a request that failed. */
COLD void sampling_note_refusal(size_t size, uintptr_t caller);

/* Inside the gate: ends the sample of a block. Its `block` is zero if there was none. */
static inline Sample sampling_remove(const void *block) {
  SampleTable *table = load_acquire(&watch.samples);
  return unlikely(table != NULL) && samples_may_hold(table, block) ? samples_remove(table, block)
                                                                   : (Sample){0};
}
