#include "gc/base/block.h"

#include <string.h>

/* Sixteen states at a time, which every x86-64 and aarch64 processor can do. */
typedef uint8_t States __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

enum { PAGE_VECTORS = PAGE_GRANULES / sizeof(States) };

static void format_tail(PageRef home, size_t first, size_t end) {
  for (size_t page = first; page < end; page++) {
    store_relaxed(&home.block[page].pages, (uint32_t)page);
    store_release(&home.block[page].size_class, CLASS_TAIL);
  }
}

void block_format(PageRef home, size_t pages, unsigned size_class, unsigned kind, uint8_t swept) {
  Block *block = home.block;
  ASSERT(block->size_class == CLASS_NONE && *home.states == STATE_FREE);
  format_tail(home, 1, pages);
  block->pages = (uint32_t)pages;
  block->survivors = 0;
  block->kind = (uint8_t)kind;
  block->owner = OWNER_THREAD;
  block->young = true;
  block->swept = swept;
  store_release(&block->size_class, (uint8_t)size_class);
}

void block_lengthen(PageRef home, size_t pages) {
  format_tail(home, home.block->pages, pages);
  home.block->pages = (uint32_t)pages;
}

void states_fill(uint8_t *states, size_t count, size_t granules, uint8_t state) {
  /* For cells of 1 to 4 granules: the bytes of a word at which they start, and how far the word
     gets. Both byte orders that Croft runs on are little-endian. */
  static const struct {
    uint64_t starts;
    size_t stride;
  } patterns[] = {
      {0x0101010101010101, 8}, {0x0001000100010001, 8}, {0x0001000001000001, 9}, {0x100000001, 8}};
  size_t end = count * granules;
  size_t at = 0;
  if (granules <= COUNT_OF(patterns)) {
    uint64_t word = patterns[granules - 1].starts * state;
    size_t stride = patterns[granules - 1].stride;
    for (; at + stride <= end; at += stride) {
      memcpy(states + at, &word, sizeof word);
    }
  }
  for (; at < end; at += granules) {
    store_relaxed(&states[at], state);
  }
}

ALWAYS_INLINE size_t count_colour(PageRef home, unsigned colour, bool free_others) {
  if (block_is_large(home.block)) {
    bool kept = (*home.states & COLOUR_MASK) == colour;
    if (free_others && !kept) {
      *home.states = STATE_FREE;
    }
    return kept;
  }
  States *states = (States *)home.states;
  size_t count = 0;
  for (size_t page = home.block->pages; page != 0; page--, states += PAGE_VECTORS) {
    States tally = {0};
#pragma GCC unroll 16
    for (size_t i = 0; i < PAGE_VECTORS; i++) {
      States kept = (States)((states[i] & COLOUR_MASK) == (uint8_t)colour);
      if (free_others) {
        states[i] &= kept;
      }
      tally -= kept;
    }
    /* Each half's eight bytes add up to at most 128, which a multiplication gathers at the top. */
    Halves halves = (Halves)tally;
    count += (halves[0] * 0x0101010101010101 >> 56) + (halves[1] * 0x0101010101010101 >> 56);
  }
  return count;
}

size_t block_count(PageRef home, unsigned colour) {
  return count_colour(home, colour, false);
}

size_t block_keep_only(PageRef home, unsigned colour) {
  return count_colour(home, colour, true);
}

bool block_is_empty(PageRef home) {
  const Halves *states = (Halves *)home.states;
  Halves any = {0};
  for (size_t i = 0; i < home.block->pages * PAGE_VECTORS; i++) {
    any |= states[i];
  }
  return (any[0] | any[1]) == 0;
}

void block_unmark(PageRef home) {
  States *states = (States *)home.states;
  size_t vectors = block_is_large(home.block) ? 1 : home.block->pages * PAGE_VECTORS;
  for (size_t i = 0; i < vectors; i++) {
    states[i] |= (States)((states[i] & COLOUR_MASK) != 0) & COLOUR_YOUNG;
  }
}
