/* Taking free memory back from everywhere that it waits: caches, slabs and page heaps. Call these
   inside the gate, with no other lock held. */
#pragma once

#include "pages/retention.h"

/* Whether time has passed since the rule of retention was last applied. */
bool reclaim_is_due(Tick now);

/* Applies the rule, unless another thread is first. A caller that is not one of the program's own
   threads has `no_hurry`. Returns whether anything may be left to give back later. */
bool reclaim_expired(Tick now, bool no_hurry);

/* The heap is shrinking fast. A few cached blocks could then keep many slabs from emptying, so this
   thread's cache starts afresh, and those of ended threads go. */
void reclaim_after_collapse(void);

/* A heap that keeps setting new peaks is short of memory, so each counts as most of a second for
   the slabs of classes that are no longer used. */
void reclaim_before_peak(void);

/* Gives back everything but `keep` bytes of free pages. Returns how many bytes went. */
size_t reclaim_all(size_t keep);

/* The same, for a program that may call it in a loop. Within a tick of the last time, and if the
   heap has hardly changed, only free pages go: the caches would be filled again at once. */
size_t reclaim_unless_repeated(size_t keep);
