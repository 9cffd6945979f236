/* What Croft writes into and in front of blocks, all of it masked with a per-process secret. */
#pragma once

#include "alloc/sizes.h"

/* Set once, before the first block exists. Its low bits are such that a link which a program has
   overwritten with zero or a pointer unmasks to a misaligned address. */
extern HIDDEN uintptr_t block_secret;
enum { SECRET_LOW_BITS = 0xa };

static inline uintptr_t block_mask(const void *block) {
  return block_secret ^ (uintptr_t)block;
}

/* A free block in a stock, a batch or a slab. */
typedef struct Block {
  uintptr_t link; /* the next block, masked */
  uintptr_t key;  /* the mask while the block is free, so that a second free is noticed */
} Block;

/* Misaligned, so that one test finds both the end of a list and a damaged link. */
#define LIST_END ((Block *)1)

static inline bool is_misaligned(const void *address) {
  return (uintptr_t)address % ALIGNMENT != 0;
}

static inline Block *block_next(const Block *block) {
  return (Block *)(block->link ^ block_mask(block));
}

static inline void block_link(Block *block, const Block *next) {
  block->link = (uintptr_t)next ^ block_mask(block);
}

static inline void block_mark_free(Block *block, const Block *next) {
  uintptr_t mask = block_mask(block);
  block->key = mask;
  block->link = (uintptr_t)next ^ mask;
}

/* A program can leave the key in a live block by chance, so this is a suspicion and no proof. */
static inline bool block_looks_free(const Block *block) {
  return block->key == block_mask(block);
}

/* Reports that Croft's own data at `address` has been overwritten, and aborts. */
__attribute__((cold, noreturn)) void block_damaged(const void *address);

/* The next block, which the caller knows to exist. */
static inline Block *block_follow(const Block *block) {
  Block *next = block_next(block);
  if (unlikely(is_misaligned(next))) {
    block_damaged(block);
  }
  return next;
}

/* Free blocks of one class, on their way between a thread and an arena. */
typedef struct Batch {
  Block *first; /* the list ends with LIST_END */
  uint32_t count;
  uint32_t size; /* each block has at least this many bytes */
} Batch;

bool list_contains(const Block *first, size_t count, const Block *block);

/* In front of each medium block. */
typedef struct Header {
  uint32_t word; /* arena's lock: size and flags. The block's owner reads it unlocked */
  uint32_t seal; /* arena's lock: ties the size and HEADER_FREE to this address */
} Header;

enum {
  HEADER_FREE = 1,
  HEADER_AFTER_FREE = 2, /* the block below is free, and ends with its size */
  HEADER_FIRST = 4,      /* there is no block below */
  HEADER_PLACE = HEADER_AFTER_FREE | HEADER_FIRST,
};

static inline Header *header_of(const void *block) {
  return (Header *)block - 1;
}

static inline size_t header_size(const Header *header) {
  return load_folded(&header->word) & ~(uint32_t)(ALIGNMENT - 1);
}

/* `salt` is zero in the shared arenas. Any other keeps a block out of the threads' caches. */
static inline uint32_t seal_for(const void *block, size_t size_and_free, uint32_t salt) {
  return (uint32_t)(block_mask(block) ^ size_and_free) ^ salt;
}
