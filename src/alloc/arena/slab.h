/* Slabs: a few pages of blocks of one class, with a bitmap of the free ones in their descriptor.
   Call these with the arena's lock held. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/arena/batch.h"

/* Adds free blocks from the slabs that have waited longest. */
void slab_take(Arena *arena, BlockBatch *batch);

/* Adds the blocks of new slabs, with the lock perhaps released meanwhile. */
void slab_take_new(Arena *arena, BlockBatch *batch, bool may_grow);

/* Takes a slab off its list, and out of the counts. */
void slab_remove(Arena *arena, PageId id, Page *slab);

/* The same, and its pages go back to the page heap by way of *joined, whatever they hold. */
void slab_dissolve(Arena *arena, PageId id, Extent *joined);

/* For a slab that was full, or has emptied. */
void slab_relist(Arena *arena, PageId id, Page *slab, size_t freed, Extent *joined);

/* Frees a run that lies in one word of this slab's bitmap, from block number `index`. */
ALWAYS_INLINE void slab_give(Arena *arena, PageId id, Page *slab, size_t index, BlockRun run,
                             Extent *joined) {
  uint64_t *word = &slab->bits[index / 64];
  uint64_t twice = *word >> index % 64 & run.bits;
  if (unlikely(twice != 0)) {
    misuse_freed_block(run.first + (size_t)lowest_bit(twice) * run.size, "free");
  }
  store_relaxed(word, *word | run.bits << index % 64);
  SlabClass *slabs = &arena->classes[slab->size_class];
  arena_count_out(arena, slab->size_class, -(ptrdiff_t)run.count);
  counter_add(&slabs->spare, run.count);
  if (likely(slab->count != 0 && slab->count + run.count != class_info[slab->size_class].blocks)) {
    slab->count = (uint16_t)(slab->count + run.count);
  } else {
    slab_relist(arena, id, slab, run.count, joined);
  }
  store_relaxed(&slabs->unseen, slabs->listed);
}

static inline bool slab_block_is_free(const Page *slab, size_t index) {
  return slab->bits[index / 64] >> index % 64 & 1;
}

/* It needs no lock. */
static inline size_t slab_spare_bytes(const Arena *arena, SizeClass size_class) {
  return load_relaxed(&arena->classes[size_class].spare) * class_size(size_class);
}
