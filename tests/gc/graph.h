/* An old graph for the tests of write tracking, and ways to write to it.
 *
 * It is a few megabytes of holders, each with the only pointer to a numbered box. */
#pragma once

#include "harness.h"

enum { HOLDERS = 30000 };

typedef struct Holder {
  size_t *box;
  size_t number; /* what the box holds */
  char padding[104];
} Holder;

extern Holder **holders;

/* Builds the graph and lets it grow old. */
void make_graph(void);
/* Gives some holders young boxes, and swaps the boxes of others: the writes that a minor and a
 * concurrent collection must not miss. */
void write_to_graph(size_t writes);
/* Writes and allocates until this many more collections have finished, and checks the graph. */
void exercise_graph(size_t collections);
/* Reuses the free cells, and then looks into every box. */
void check_graph(void);

/* In the incremental modes, leaves a cycle under way. */
void begin_a_cycle(void);
/* How many collections so far were minor or concurrent. */
size_t partial_collections(void);
