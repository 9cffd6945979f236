/* Allocating while the process is watched, or the fast path is closed.

   A sampled block that a thread cache could take is put in a heap of its own, so that freeing it is
   a slow path too. Blocks of a first-class heap are not sampled, since they can go without being
   freed. */
#pragma once

#include "alloc/api/lookup.h"
#include "alloc/base/request.h"
#include "alloc/observe/watch.h"
#include "alloc/thread/heap_cache.h"

static inline bool alloc_is_observed(void) {
  return unlikely(alloc_is_diverted() || load_relaxed(&watch.is_on));
}

/* False for most blocks, which spares a look at the samples' filter and its likely cache miss. */
static inline bool observed_may_be_sample(Found found) {
  return found.size_class == CLASS_NONE || found.arena->is_private;
}

/* Stands in for alloc_serve. */
void *observed_allocate(Heap *heap, Request request);

/* What the fast path would have done, and then the slow one, with no block sampled. */
void *observed_allocate_plainly(Heap *heap, Request request);

/* A block whose freeing is a slow path, or NULL. It keeps errno. */
void *observed_take_uncached(Request request);
