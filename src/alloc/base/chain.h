/* The two forms in which free blocks travel in bulk: linked, and as the bits of a word. */
#pragma once

#include "alloc/base/misuse.h"
#include "alloc/base/size_class.h"

/* A block's first word is its link, masked by the secret. One that the program has overwritten
   unmasks to a misaligned address: always if it wrote a pointer or zero, and otherwise mostly. */
ALWAYS_INLINE void block_link(void *block, const void *next) {
  uintptr_t link = key_secret ^ (uintptr_t)next;
  key_set(block);
  *(uintptr_t *)block = link;
}

ALWAYS_INLINE void *block_next(const void *block) {
  return (void *)(key_secret ^ *(const uintptr_t *)block);
}

ALWAYS_INLINE bool link_is_sound(const void *next) {
  return (uintptr_t)next % ALIGNMENT == 0;
}

/* For slow paths. */
ALWAYS_INLINE void *block_checked_next(const void *block) {
  void *next = block_next(block);
  if (unlikely(!link_is_sound(next))) {
    misuse_overwritten_link(block);
  }
  return next;
}

/* Linked blocks, of which the last leads to NULL. */
typedef struct Chain {
  void *head;
  size_t count;
} Chain;

static inline bool chain_holds(Chain chain, const void *block) {
  for (; chain.count != 0 && chain.head != block; chain.count--) {
    chain.head = block_checked_next(chain.head);
  }
  return chain.count != 0;
}

/* Neighbours of one size: bit n stands for the block n places after `first`. */
typedef struct BlockRun {
  char *first;
  uint64_t bits; /* the lowest is set */
} BlockRun;

/* The lowest `count` bits, at most 64 and at least one. */
ALWAYS_INLINE uint64_t low_bits(size_t count) {
  return UINT64_MAX >> (64 - count);
}

/* Links the run's blocks in address order, in front of `next`. */
ALWAYS_INLINE void run_link(BlockRun run, size_t size, const void *next) {
  char *last = run.first;
  if ((run.bits & (run.bits + 1)) == 0) {
    for (size_t left = highest_bit(run.bits); left != 0; left--, last += size) {
      block_link(last, last + size);
    }
  } else {
    for (uint64_t bits = run.bits - 1; bits != 0; bits &= bits - 1) {
      char *block = run.first + (size_t)lowest_bit(bits) * size;
      block_link(last, block);
      last = block;
    }
  }
  block_link(last, next);
}
