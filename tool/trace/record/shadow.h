/* The number of the block at each address of a recorded heap.
 *
 * It is laid out like the heap, a leaf for each page, so a program that works through its memory in
 * order makes the command do the same. A hash table of the blocks took three times as long. */
#pragma once

#include "trace/map.h"

typedef struct Leaf Leaf;

/* Starts as {0}. */
typedef struct Shadow {
  Map leaves;    /* by page */
  Map unaligned; /* the blocks that no leaf has a place for */
  Leaf *latest;  /* the last one used, and the only one that may be empty */
  uint64_t latest_page;
  Leaf *spare; /* a list of empty ones */
} Shadow;

/* `block` is not 0. */
void shadow_put(Shadow *shadow, uint64_t address, uint64_t block);
/* Returns the block, or 0 if there is none. */
uint64_t shadow_take(Shadow *shadow, uint64_t address);
void shadow_clear(Shadow *shadow);
