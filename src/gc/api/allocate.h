/* Allocating, resizing and freeing objects. No lock is held on entry, as a rule; an allocation
   under the lock never collects. A failure returns what the out-of-memory function does. */
#pragma once

#include "gc/heap/mutator.h"

void *allocate_slowly(size_t size, unsigned kind);

/* `kind` exists. */
ALWAYS_INLINE void *allocate(size_t size, unsigned kind) {
  Mutator *self = mutator_active;
  void *cell;
  if (likely(size < TABLED_REQUESTS) && likely(self != NULL) &&
      cache_pop(self->cache.bins[kind] + classes.of_request[size], &cell)) {
    return cell;
  }
  return allocate_slowly(size, kind);
}

/* The client will keep a pointer near the start, so stray words further in can be ignored. */
void *allocate_held_near(size_t size, unsigned kind);

/* `alignment` is a power of two. */
void *allocate_aligned(size_t size, size_t alignment, unsigned kind);

/* Stores in `result`, in one step that no pause can split, a list of cleared cells that are linked
   through their first words; or NULL. `size` gets no padding. */
void allocate_list(size_t size, unsigned kind, void **result);

/* Both warn of anything that is not the start of an object, and leave it alone. */
void *allocate_resize(void *object, size_t size);
void allocate_free(void *object);
