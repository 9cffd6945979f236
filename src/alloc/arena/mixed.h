/* Mixed slabs, where a process packs its first blocks side by side whatever their size. A size
   earns slabs of its own by use; until then it would leave most of one empty, and a small process
   has dozens of such sizes. No thread cache takes these blocks. Call these with no lock held. */
#pragma once

#include "alloc/arena/arena.h"

enum {
  MIXED_GRANULE = 32,
  MIXED_SLAB_PAGES = 16,
  /* A smaller class fills its one-page slab soon, and is too common to serve slowly. */
  MIXED_SIZE_MIN = 144,
  /* Blocks that go here in all, at a millisecond's cost: about what the slabs' page faults would
     be. */
  MIXED_BLOCKS = 16 << 10,
};

/* How many blocks have gone here, in all and then by class. Anyone may read it. */
extern HIDDEN uint16_t mixed_blocks[SLAB_CLASSES_END];

/* Only the first arena has them: a process with more is no small one. A class stays until it has
   had a block for each four bytes of its size, since the slabs of a larger one cost more. */
static inline bool mixed_serves(const Arena *arena, SizeClass size_class) {
  return load_relaxed(&mixed_blocks[0]) < MIXED_BLOCKS && arena->id == 0 &&
         class_size(size_class) >= MIXED_SIZE_MIN &&
         load_relaxed(&mixed_blocks[size_class]) < class_size(size_class) / 4;
}

/* NULL if there is no room. */
void *mixed_take(SizeClass size_class);

/* The bytes from this offset in a mixed slab to the end of its block; zero if it is in none. */
size_t mixed_size(const Page *slab, uint32_t offset);

/* Whether the offset is past the start of a block. The first takes no lock, and may say so wrongly
   while the block before it is being taken or freed. */
bool mixed_may_be_inside(const Page *slab, uint32_t offset);
bool mixed_is_inside(const Page *slab, uint32_t offset);

void mixed_give(void *block);

/* Purges the pages that hold no block, and returns their bytes; but not if a block has been taken
   lately, after `ticks` more have passed. */
size_t mixed_purge(Tick ticks);

/* Whether that could find anything. */
bool mixed_may_purge(void);
