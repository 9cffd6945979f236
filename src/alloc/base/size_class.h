/* Size classes: one every 16 bytes to 512, and then sixteen a doubling to 256 KiB, so that rounding
   up wastes 2% on average. A request that is a multiple of a power of two gets a class that is one
   too, which is what makes aligned requests as cheap as plain ones. */
#pragma once

#include "pages/space.h"

enum {
  ALIGNMENT = 16,
  /* Up to a page, a block lives in a slab. A larger one is an extent: a stretch of the page heap
     in multiples of EXTENT_UNIT, which is also the step between the first such classes. */
  SLAB_MAX = PAGE,
  EXTENT_UNIT = 256,
  CLASS_MAX = 256 << 10,
  SLAB_BLOCKS_MAX = 256,
};

typedef size_t SizeClass;

/* Class numbers start at 1. The values after them mark pages that the fast paths must not serve. */
enum {
  CLASS_NONE,
  SLAB_CLASSES_END = 81,
  CLASSES_END = 177,
  CLASS_UNCACHED = CLASSES_END, /* an extent that no thread cache takes */
  CLASS_MIXED,                  /* a page of mixed sizes */
  CLASS_INDIRECT,               /* a private arena's slab: its class is in its descriptor */
  CLASS_VALUES,
};

typedef struct ClassInfo {
  uint32_t size;
  uint16_t blocks; /* in a slab; an extent is one block */
  uint16_t pages;  /* of a slab */
} ClassInfo;

/* Divides by multiplying. For the offset of block number k, offset * inverse overflows to k in the
   high word and leaves less than `bound` in the low one; for any other offset it leaves more. */
typedef struct Divisor {
  uint64_t inverse;
  uint64_t bound;
} Divisor;

/* A class times the size of a Divisor, which is also that of a thread cache's bin. The tables hold
   classes in this form, so that the fast paths need not multiply. */
typedef size_t ScaledClass;
enum { CLASS_SCALE = sizeof(Divisor) };
#define ELEMENT_FOR(table, scaled) ((__typeof__(&(table)[0]))((uintptr_t)(table) + (scaled)))

extern HIDDEN const uint16_t class_for_size[CLASS_MAX / ALIGNMENT + 1];
extern HIDDEN const ClassInfo class_info[CLASSES_END];
extern HIDDEN const Divisor class_divisor[CLASS_VALUES];

ALWAYS_INLINE ScaledClass scaled_class_of(size_t size) {
  ASSERT(size <= CLASS_MAX);
  return class_for_size[(size + ALIGNMENT - 1) / ALIGNMENT];
}

ALWAYS_INLINE SizeClass class_of(size_t size) {
  return scaled_class_of(size) / CLASS_SCALE;
}

ALWAYS_INLINE size_t class_size(SizeClass size_class) {
  return class_info[size_class].size;
}

ALWAYS_INLINE bool class_has_slabs(SizeClass size_class) {
  return size_class < SLAB_CLASSES_END;
}

/* Whether a block starts at this offset in its slab or extent. False for all but real classes. */
ALWAYS_INLINE bool scaled_class_starts_block(ScaledClass scaled, uint32_t offset) {
  const Divisor *divisor = ELEMENT_FOR(class_divisor, scaled);
  return offset * divisor->inverse < divisor->bound;
}

ALWAYS_INLINE bool class_starts_block(SizeClass size_class, uint32_t offset) {
  return scaled_class_starts_block(size_class * CLASS_SCALE, offset);
}

ALWAYS_INLINE size_t class_block_index(SizeClass size_class, uint32_t offset) {
  return (size_t)((unsigned __int128)offset * class_divisor[size_class].inverse >> 64);
}

/* The usable size that a request of at most PTRDIFF_MAX gets, unless it is mapped by itself. */
static inline size_t rounded_size(size_t size) {
  return size <= CLASS_MAX ? class_size(class_of(size)) : align_up(size, PAGE);
}
