/* A thread's cached blocks of one size class: a free list, newest first.

   Its owner pushes and pops with no lock and no barrier, yet another thread can take the blocks
   away at any time; drain.c says how, and relies on the order of the stores here. A list beats an
   array of pointers by a fifth, because the next block's address is one load away and not three. */
#pragma once

#include "alloc/base/chain.h"
#include "os/system.h"

typedef struct Bin {
  void *head;     /* owner only: BIN_POPPING for the length of a pop */
  int32_t count;  /* owner only */
  uint16_t floor; /* the cache's lock: this many of the oldest blocks have been taken away */
  uint16_t room;  /* the cache's lock: the most blocks that it may hold */
} Bin;

_Static_assert(sizeof(Bin) == CLASS_SCALE, "a scaled class is the offset of its bin");

#define BIN_POPPING ((void *)1)

/* False if there is no block, or its link is damaged. */
ALWAYS_INLINE bool bin_pop(Bin *bin, void **block) {
  void *head = *block = bin->head;
  store_ordered(&bin->head, BIN_POPPING);
  void *next = NULL;
  if (unlikely(bin->count <= load_folded(&bin->floor) || !link_is_sound(next = block_next(head)))) {
    store_ordered(&bin->head, head);
    return false;
  }
  store_ordered(&bin->head, next);
  store_folded(&bin->count, bin->count - 1);
  os_prefetch_for_write(next);
  key_clear(head);
  return true;
}

ALWAYS_INLINE bool bin_push(Bin *bin, void *block) {
  if (unlikely(bin->count >= load_folded(&bin->room))) {
    return false;
  }
  block_link(block, bin->head);
  store_ordered(&bin->head, block);
  store_folded(&bin->count, bin->count + 1);
  return true;
}

/* As of some recent moment. */
static inline size_t bin_count(const Bin *bin) {
  return excess_of((size_t)load_relaxed(&bin->count), load_relaxed(&bin->floor));
}
