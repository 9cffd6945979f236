/* Whole batches that other threads have freed, waiting for an arena's own threads. They change
   hands without anybody touching the blocks. The arena's lock guards a depot. */
#pragma once

#include "alloc/block.h"

enum { DEPOT_SLOTS = 1023 };

typedef uint16_t DepotSlot;

/* Slots are numbered from one; zero ends a stack. All zero bytes make an empty depot. */
typedef struct Depot {
  size_t bytes;
  size_t extra;   /* room that it has earned by overflowing with batches that were then wanted */
  size_t refused; /* bytes turned away since a batch was last asked for; while any, it is closed */
  DepotSlot slots_used;       /* those above this number have never held a batch */
  DepotSlot vacant;           /* a stack of slots */
  DepotSlot waiting[CLASSES]; /* a stack of slots for each class */
  DepotSlot below[DEPOT_SLOTS + 1];
  Batch batches[DEPOT_SLOTS + 1];
} Depot;

static inline size_t batch_bytes(Batch batch) {
  return (size_t)batch.count * batch.size;
}

static inline bool depot_put(Depot *depot, SizeClass size_class, Batch batch) {
  DepotSlot slot = depot->vacant;
  if (slot != 0) {
    depot->vacant = depot->below[slot];
  } else if (depot->slots_used < DEPOT_SLOTS) {
    slot = ++depot->slots_used;
  } else {
    return false;
  }
  depot->batches[slot] = batch;
  depot->below[slot] = depot->waiting[size_class];
  depot->waiting[size_class] = slot;
  depot->bytes += batch_bytes(batch);
  return true;
}

/* The class's newest batch, or one with no blocks. */
static inline Batch depot_take(Depot *depot, SizeClass size_class) {
  DepotSlot slot = depot->waiting[size_class];
  if (slot == 0) {
    return (Batch){LIST_END, 0, 0};
  }
  depot->waiting[size_class] = depot->below[slot];
  depot->below[slot] = depot->vacant;
  depot->vacant = slot;
  depot->bytes -= batch_bytes(depot->batches[slot]);
  return depot->batches[slot];
}

static inline bool depot_holds(const Depot *depot, SizeClass size_class, const Block *block) {
  for (DepotSlot slot = depot->waiting[size_class]; slot != 0; slot = depot->below[slot]) {
    if (list_contains(depot->batches[slot].first, depot->batches[slot].count, block)) {
      return true;
    }
  }
  return false;
}
