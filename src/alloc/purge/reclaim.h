/* Taking free memory back from everywhere that it waits: thread caches, transfer caches, slabs and
   page heaps. Call these inside the gate, with no other lock held. */
#pragma once

#include "pages/pages.h"

/* The heap is about to grow for a block of this size. If that would set a new peak, free blocks go
   back to where they can serve it. */
void reclaim_before_growth(size_t size);

/* The heap is shrinking fast. A few cached blocks could then keep many slabs from emptying, so this
   thread's cache starts afresh, and those of ended threads go. */
void reclaim_after_collapse(Deadline deadline);

/* Whether time has passed since the last round of reclaim_expired, or that round is not over. */
bool reclaim_is_due(Tick now);

/* Takes back what has not been needed for a second, unless another thread is doing that. Returns
   whether anything may be left to give back later. */
bool reclaim_expired(Tick now, Deadline deadline);

/* Gives back everything but `keep` bytes of free pages. Returns how many bytes went. */
size_t reclaim_all(size_t keep);

/* The same, for a program that may call it in a loop. Within a tick of the last time, and if the
   heap has hardly changed, only free pages go: the caches would be filled again at once. */
size_t reclaim_unless_repeated(size_t keep);
