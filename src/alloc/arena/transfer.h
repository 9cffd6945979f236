/* An arena's transfer cache: whole chains of free blocks, on their way from a thread that has too
   many to one that has none. No block is touched, and no lock is taken. */
#pragma once

#include "alloc/base/chain.h"

/* A class's places fill one cache line. */
enum { TRANSFER_PLACES = 8 };

/* Anyone, atomically. */
typedef struct Transfer {
  size_t weight;                              /* of all chains */
  uint64_t occupied[(CLASSES_END + 63) / 64]; /* set for each class that may have a chain */
  bool is_closed[CLASSES_END];                /* the class has overflowed, and not missed since */
  _Alignas(CACHE_LINE) uint64_t places[CLASSES_END][TRANSFER_PLACES]; /* packed chains, or zero */
} Transfer;

/* Addresses have at most 48 bits, unless a program asks the kernel for higher ones. */
static inline Chain transfer_unpack(uint64_t packed) {
  return (Chain){(void *)(packed & low_bits(48)), packed >> 48};
}

/* False if it is full, for an arena that has `in_use` bytes. Nobody is coming for the class's
   blocks then, and here they would keep slabs from emptying. So the class is closed, and the caller
   should remove its other chains. */
bool transfer_put(Transfer *transfer, SizeClass size_class, Chain chain, size_t in_use);

static inline bool transfer_is_closed(const Transfer *transfer, SizeClass size_class) {
  return load_relaxed(&transfer->is_closed[size_class]);
}

/* The chain is empty if there is none. The first is for a miss, and opens the class again. */
Chain transfer_take(Transfer *transfer, SizeClass size_class);
Chain transfer_remove(Transfer *transfer, SizeClass size_class);

/* A chain of any class. */
Chain transfer_remove_any(Transfer *transfer);
