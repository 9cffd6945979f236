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

/* Frees the chain's first blocks, which lie in this slab, for as long as they do and the chain has
   more than `kept`. */
ALWAYS_INLINE void slab_give(Arena *arena, PageId id, Page *slab, const char *start, Chain *chain,
                             size_t kept, Extent *joined) {
  SizeClass size_class = slab->size_class;
  ClassInfo info = class_info[size_class];
  size_t span = (size_t)info.blocks * info.size;
  char *block = chain->head;
  size_t count = chain->count;
  do {
    size_t index = class_block_index(size_class, (uint32_t)(block - start));
    uint64_t word = slab->bits[index / 64];
    if (unlikely(word >> index % 64 & 1)) {
      misuse_freed_block(block, "free");
    }
    store_folded(&slab->bits[index / 64], word | (uint64_t)1 << index % 64);
    block = block_checked_next(block);
  } while (--count != kept && (uintptr_t)block - (uintptr_t)start < span);
  size_t freed = chain->count - count;
  *chain = (Chain){block, count};
  SlabClass *slabs = &arena->classes[size_class];
  arena_count_out(arena, size_class, -(ptrdiff_t)freed);
  counter_add(&slabs->spare, freed);
  if (likely(slab->count != 0 && slab->count + freed != info.blocks)) {
    slab->count = (uint16_t)(slab->count + freed);
  } else {
    slab_relist(arena, id, slab, freed, joined);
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
