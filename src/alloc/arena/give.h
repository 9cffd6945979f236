/* Returns blocks to the arenas that own them, whatever their size and whichever thread took them.
   Where a shared arena's lock is held for long, they wait in its inbox. Call these with no lock
   held. */
#pragma once

#include "alloc/arena/arena.h"

/* Gives the first `count` blocks of a chain, or all that it has. Returns what is left of it. */
Chain give_chain(Chain chain, size_t count);

void give_block(void *block);

/* All slabs and extents of a private arena that no other thread is using, whatever they hold. */
void give_whole_arena(Arena *arena);

/* Passes the first `count` blocks of a thread's list to the transfer cache of their arena. If that
   will not take them, they go to their slabs or page heaps, and the answer is false. */
bool give_to_transfer(SizeClass size_class, Chain *list, size_t count);

/* Anyone, atomically: some inbox may not be empty. */
extern HIDDEN bool give_has_waiting;

/* Empty the inboxes, and also the transfer caches. False if the deadline cut that short. */
bool give_inboxes(Deadline deadline);
bool give_transfers(Deadline deadline);
