/* Finding a block for a request that the fast path could not serve. */
#pragma once

#include "alloc/base/request.h"
#include "alloc/thread/heap_cache.h"

/* A block gets a mapping of its own from this size, unless the option names another. With smaller
   ones the number of mappings would be the limit, and a page heap can list no larger ones. */
#define MAPPING_FROM (32 * MIB)
#define MAPPING_NEVER_BELOW (128 * KIB)
#define MAPPING_ALWAYS_FROM GIB

/* The size that the option names, or else the `usual` one. */
size_t alloc_mapping_threshold(size_t usual);

/* Whether a block of this size is to have a mapping. `from` is the size at which that is usual. */
bool alloc_wants_mapping(size_t size, size_t from);

/* `heap` is NULL for the default heap. A failure returns NULL and sets errno to ENOMEM. */
void *alloc_serve(Heap *heap, Request request);
