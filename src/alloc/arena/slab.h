/* Slabs: a few pages of blocks of one class, with a bitmap of the free ones in their descriptor.
   Call these with no lock held. */
#pragma once

#include "alloc/arena/arena.h"

/* Takes up to `wanted` blocks, each slab's in address order, and returns how many. It makes new
   slabs only if there is no free block at all. */
size_t slab_take(Arena *arena, SizeClass size_class, void **blocks, size_t wanted, size_t replaced);

/* Returns each block to its slab, whichever arena owns that. This is the whole cross-thread path.
   It overwrites the array. */
void slab_give(SizeClass size_class, void **blocks, size_t count);

/* Gives a slab's pages back to the arena's page heap, whatever it holds. It is on no list. */
void slab_dissolve(Arena *arena, PageId id, size_t pages);

/* Purges the free pages inside at most `most` of a shared arena's slabs, and returns their bytes.
   It leaves out the classes that have been needed lately, after `ticks` more have passed. */
size_t slab_purge(Arena *arena, Tick ticks, size_t most);

/* Whether that could find anything. */
bool slab_may_purge(Arena *arena);

/* About how many bytes of free blocks the arena has in this class. */
static inline size_t slab_spare_bytes(const Arena *arena, SizeClass size_class) {
  const SlabClass *slabs = &arena->classes[size_class];
  size_t capacity = (size_t)class_info[size_class].blocks * class_size(size_class);
  return excess_of(load_relaxed(&slabs->count) * capacity, load_relaxed(&slabs->out));
}

static inline bool slab_block_is_free(const Page *slab, size_t index) {
  return load_relaxed(&slab->bits[index / 64]) >> index % 64 & 1;
}
