/* Takes memory from a page heap, and finds it more when nothing fits: first another page heap's
   free pages, which are resident already, and then fresh ones. Call these with no lock held. */
#pragma once

#include "alloc/arena/page_heap.h"
#include "alloc/base/request.h"

/* `size_class` says what the memory is for: CLASS_NONE for a slab. NULL if there is none. */
char *growth_take(PageHeap *heap, Request request, SizeClass size_class);

/* Adds at least `size` bytes of fresh pages at exactly `start`, if those are to be had. */
bool growth_extend(PageHeap *heap, Position start, size_t size);
