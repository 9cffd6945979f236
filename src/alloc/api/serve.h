/* Finding a block for a request that the fast path could not serve. */
#pragma once

#include "alloc/base/request.h"
#include "alloc/thread/heap_cache.h"

/* A block gets a mapping of its own from this size, unless mallopt names another. The second is
   the most that a page heap can list. */
#define MAPPING_FROM (32 * MIB)
#define MAPPING_ALWAYS_FROM GIB

/* Anyone, atomically: mallopt's size in place of MAPPING_FROM, or zero. */
extern HIDDEN size_t alloc_mapping_from;

/* Whether a block of this size is to have a mapping. `from` is the size at which that is usual. */
bool alloc_wants_mapping(const Arena *arena, size_t size, size_t from);

/* `heap` is NULL for the default heap. A failure returns NULL and sets errno to ENOMEM. */
void *alloc_serve(Heap *heap, Request request);
