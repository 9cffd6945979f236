/* Emptying other threads' caches, whether they sleep or run. Call these inside the gate. */
#pragma once

#include "alloc/thread/cache.h"

/* Empties the caches that other threads have, for any heap: all, or those not visited lately. One
   that is locked is passed over. Returns whether any other cache still has room. */
bool drain_others(bool all, Tick now);

/* Empties these caches, which are chained by `next_drained`, and unlocks them. */
void drain_chain(Cache *first);
