/* Finds blocks of a slab's class for a thread. Call it with no lock held. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"

/* Up to `wanted` blocks of the request's class, each slab's in address order. They come from the
   first of these that has any: the arena's slabs, new slabs of free pages, holes in mixed pages,
   another arena's slabs and holes, and, if the request may grow the heap, fresh pages. */
Chain refill_take(ArenaChoice *choice, Request request, size_t wanted);

/* One of the process's first blocks, from a mixed page. NULL if its class has earned slabs, or
   there is no memory. */
void *refill_take_first(ArenaChoice *choice, Request request);
