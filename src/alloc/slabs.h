/* An arena's slabs: each is cut into small blocks of one class, and goes back to the plot when all
   of them are free. The arena's lock guards them. */
#pragma once

#include "alloc/plot.h"

typedef struct Slabs {
  Kind first_kind;                   /* zero, or KIND_PRIVATE */
  uint32_t spares;                   /* how many are on the stack below */
  SlabId spare;                      /* a stack of empty slabs, through `next` */
  SlabId partial[SMALL_CLASSES + 1]; /* the oldest in a ring of slabs with free blocks */
} Slabs;

static inline size_t slab_capacity(SizeClass size_class) {
  return SLAB / small_size(size_class);
}

/* The class of a slab that is not spare. */
static inline SizeClass kind_class(Kind kind) {
  return kind > KIND_PRIVATE ? kind - (SizeClass)KIND_PRIVATE : kind;
}

static inline Slab *slab_at(const Range *range, const void *address) {
  return (Slab *)range->table[TABLE_SLAB] + slab_index(range, address);
}

static inline char *slab_start(const void *address) {
  return (char *)align_down((uintptr_t)address, SLAB);
}

/* The first of the slab's `free` blocks. The last one's link means nothing. */
static inline Block *slab_first_free(const Slab *slab, char *start) {
  return (Block *)(start + slab->first * ALIGNMENT);
}

/* Up to `wanted` blocks; none only if memory has run out. */
Batch slabs_take(Slabs *slabs, Plot *plot, SizeClass size_class, size_t wanted);

/* Takes back `count` blocks of one slab, linked from `first` to `last`. */
void slabs_give(Slabs *slabs, Plot *plot, const Range *range, Block *first, Block *last,
                size_t count);

/* Hands the spare slabs back to the plot. */
void slabs_trim(Slabs *slabs, Plot *plot);

/* How many slabs a class's ring holds, after checking its links; SIZE_MAX if they are wrong. */
size_t slabs_ring_length(const Slabs *slabs, SizeClass size_class);
