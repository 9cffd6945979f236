/* The end of a collection: sweeping, telling the policy, and giving memory back. Everything here
   needs the heap lock. */
#pragma once

#include "gc/cycle/cycle.h"

/* Sweeps a step's worth of blocks, and more for `bytes` of allocation; SIZE_MAX sweeps them all.
   After the last, the collection is over. */
void reclaim_sweep(size_t bytes);

/* Whether the program has allocated enough since the last such step, with `bytes` about to be. */
bool reclaim_step_is_earned(size_t bytes);

/* Where pauses are limited, memory goes back a little at a time. This takes a step, if one is due.
 */
void reclaim_purge_step(void);

/* After the client has freed a large object: gives memory back if too much is idle. */
void reclaim_trim(void);
