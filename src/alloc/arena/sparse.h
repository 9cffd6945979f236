/* Free space in a slab serves only its own size. This finds the slabs that have much of it, and
   turns them into mixed pages: their empty pages go to the page heap, and their holes serve any
   size. Call these with no lock held. */
#pragma once

#include "alloc/arena/arena.h"

/* The heap is about to set a new peak for a block of this size. Takes some slabs from each class
   that has far more free space than it is likely to need. */
void sparse_make_room(size_t size);

/* Lets time pass for the classes. */
void sparse_advance(Tick ticks);

/* Takes the slabs that have an empty page, in the classes that have not been needed for a second,
   or in `all`. False if the deadline cut it short. */
bool sparse_free_pages(bool all, Deadline deadline);

/* Whether that could find anything, now or later. */
bool sparse_may_free_pages(void);
