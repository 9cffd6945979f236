/* Emptying other threads' caches, whether they sleep or run. Call these inside the gate. */
#pragma once

#include "alloc/thread/cache.h"

/* Empties the caches that other threads have, for any heap. One that is locked is passed over. */
void drain_others(void);

/* The same in short steps, for the caches that were last seen before this time. Returns whether it
   has been round them all; if not, the next call goes on. Sets *are_left if it leaves one that
   holds anything. Only one thread at a time may call it. */
bool drain_expired(uint64_t seen_before, Deadline deadline, bool *are_left);

/* Empties these caches, which are chained by `next_drained`, and unlocks them. */
void drain_chain(Cache *first);
