/* Emptying other threads' caches, whether they sleep or run. Call these inside the gate. */
#pragma once

#include "alloc/thread/cache.h"

/* Empties the caches that other threads have, for any heap, if they were last seen before this
   time. One that is locked is passed over. Returns whether any other cache still has room. */
bool drain_others(uint64_t seen_before);

/* Empties these caches, which are chained by `next_drained`, and unlocks them. */
void drain_chain(Cache *first);
