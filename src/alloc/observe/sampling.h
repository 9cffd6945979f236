/* Counting and sampling allocations while the process is watched, with no change to a fast path.

   A watched thread shortens its countdown to the distance of its next sample. A sampled block that
   a thread cache could take is put in a heap of its own, so that freeing it is a slow path too. */
#pragma once

#include "alloc/base/request.h"
#include "alloc/observe/watch.h"
#include "alloc/thread/heap_cache.h"

/* Stands in for alloc_serve while the process is watched, or the fast path is closed. */
void *sampling_allocate(Heap *heap, Request request);

/* Whether a block should move to get this size. Where it is, a sample of it would never be ended.
 */
static inline bool sampling_forbids_resizing(size_t size) {
  return unlikely(load_relaxed(&watch.is_sampling)) && size <= CLASS_MAX;
}

/* The rest are called inside the gate. */

/* Ends the sample of a block that is about to be freed or resized. Its `block` is zero if none. */
static inline Sample sampling_remove(const void *block) {
  SampleTable *table = load_acquire(&watch.samples);
  return unlikely(table != NULL) && samples_may_hold(table, block) ? samples_remove(table, block)
                                                                   : (Sample){0};
}

/* Follows that call after an attempt to resize a block of `old_size` bytes without a new request.
   `resized` is NULL if it failed. */
void sampling_note_resize(Sample old, size_t old_size, const void *resized, size_t size);
