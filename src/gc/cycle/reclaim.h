/* The end of a collection: sweeping, telling the policy, and giving memory back. Everything here
   needs the heap lock. */
#pragma once

#include "gc/cycle/cycle.h"

/* Sweeps a step's worth of blocks, and more for `bytes` of allocation; SIZE_MAX sweeps them all.
   After the last, the collection is over. */
void reclaim_sweep(size_t bytes);

/* Whether the program has allocated enough since the last such step, with `bytes` about to be. */
bool reclaim_step_is_earned(size_t bytes);

/* On each slow path: gives back the free pages that are due to go. */
void reclaim_settle(void);
