/* Choosing the blocks that get a stack, and independently those that get a gauge.
 *
 * Both samplers count a block as its size and the cost of a call. The cost is one, so that an empty
 * block can be chosen, unless calls are what the user measures. */
#pragma once

#include "stack/sampler.h"
#include "stack/samples.h"

/* One thread's, for one heap. Usable when zeroed. */
typedef struct BlockChooser {
  Sampler nearer; /* only its countdown, which is the lower of the other two */
  size_t call_cost;
  int64_t span; /* where that countdown began */
  Sampler stacks, gauges;
  double calls; /* so far, by estimate */
} BlockChooser;

/* If this is false, the block must be weighed. */
ALWAYS_INLINE bool chooser_skips(BlockChooser *chooser, size_t size) {
  return sampler_skips(&chooser->nearer, size + chooser->call_cost);
}

/* Returns whether the block is chosen, and gives the sample its amount and gauge. It needs a stack
 * unless the amount has no blocks. `log` is the heap's, or NULL before its first sample. Gauges are
 * up to `density` times as dense as stacks. */
bool chooser_weigh(BlockChooser *chooser, size_t size, const StackLog *log, size_t density,
                   Sample *sample);
