/* The three kinds of block, and the classes that caches sort them into. */
#pragma once

#include "os/base.h"

enum {
  ALIGNMENT = 16,

  /* Small blocks have no header, and live in slabs. A slab is small so that one survivor pins
     little; at this size its tail and its descriptor still cost less than headers would. */
  SMALL_MAX = 256,
  SMALL_CLASSES = SMALL_MAX / ALIGNMENT, /* numbered from 1 */
  SLAB_SHIFT = 11,
  SLAB = 1 << SLAB_SHIFT,

  /* Medium blocks are cut from a coalescing heap. Their size counts the header. */
  HEADER = 8,
  MEDIUM_MIN = SMALL_MAX + ALIGNMENT,
  BIN_SHIFT = 4, /* 16 bins a doubling */

  /* Threads cache medium blocks below this size. The others are kept apart, where no cached block
     can split their holes. */
  LARGE_MIN = 128 << 10,
  CACHED_MAX = LARGE_MIN - ALIGNMENT,

  /* A class is one bin up to 32 KiB. Above that it is four, or a stock would seldom have a block.
   */
  FINE_BINS = 7 << BIN_SHIFT,
  BINS_A_COARSE_CLASS = 4,
  CLASSES = SMALL_CLASSES + FINE_BINS + (2 << BIN_SHIFT) / BINS_A_COARSE_CLASS,
};

/* From this size a block gets a mapping of its own. One that has had to move to grow gets it
   sooner, since mremap spares it the next copy. */
#define MAPPED_MIN (32 * MIB)
#define MAPPED_MIN_GROWING (8 * MIB)

/* The largest medium block, used when a mapping is refused. Sizes must fit 32 bits. */
#define MEDIUM_MAX GIB

typedef size_t SizeClass;

static inline SizeClass small_class(size_t request) {
  return (request + ALIGNMENT - 1) / ALIGNMENT;
}

static inline size_t small_size(SizeClass size_class) {
  return size_class * ALIGNMENT;
}

static inline size_t medium_size(size_t request) {
  return align_up(request + HEADER, ALIGNMENT);
}

/* Bins count from zero at SMALL_MAX; `size` is at least that. */
static inline size_t bin_of(size_t size) {
  size_t magnitude = highest_bit(size);
  return (magnitude << BIN_SHIFT) + (size >> (magnitude - BIN_SHIFT)) - (9 << BIN_SHIFT);
}

static inline SizeClass medium_class(size_t size) {
  size_t bin = bin_of(size);
  return SMALL_CLASSES +
         min_size(bin, (bin + (BINS_A_COARSE_CLASS - 1) * FINE_BINS) / BINS_A_COARSE_CLASS);
}

_Static_assert(SMALL_MAX == 1 << 8, "bin_of counts from the eighth doubling");
