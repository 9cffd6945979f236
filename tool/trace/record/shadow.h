/* The number of the block at each address of a recorded heap.
 *
 * It is laid out like the heap, a leaf for each page, so a program that works through its memory in
 * order makes the command do the same. A hash table of the blocks took three times as long. */
#pragma once

#include "trace/map.h"

typedef struct Leaf Leaf;

typedef struct Shadow {
  Map *leaves;    /* by page; it owns them */
  Map *unaligned; /* the blocks that no leaf has a place for */
  Leaf *latest;   /* the last one used, and the only one that may be empty */
  uint64_t latest_page;
} Shadow;

Shadow shadow_new(void);
void shadow_free(Shadow *shadow);

/* Notes `block`, or with 0 forgets what is there. Returns the block that was there, or 0. */
uint64_t shadow_exchange(Shadow *shadow, uint64_t address, uint64_t block);
