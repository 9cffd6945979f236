/* Single blocks straight from and to arenas and mappings, past every cache. */
#pragma once

#include "alloc/locate.h"

/* A slab starts on a multiple of any small size's alignment, so rounding up aligns a block. */
static inline bool fits_a_slab(size_t request, size_t alignment) {
  return request <= SMALL_MAX && alignment <= SMALL_MAX;
}

/* A block of any size and alignment. If memory is short it trims and tries again; then it returns
   NULL with errno set. */
void *obtain(Arena *arena, size_t request, size_t alignment, bool zeroed);

void relinquish(void *block, Located located);

/* Dissolves the free blocks that no running thread has at hand. */
void gather_stranded_blocks(void);
