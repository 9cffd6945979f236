/* Sweeping: frees the cells that marking left unmarked, by rewriting their states alone. It runs
   under the lock while the program runs, all at once or a little at a time. */
#pragma once

#include "gc/heap/heap.h"
#include "gc/policy/policy.h"

typedef struct SweepOptions {
  bool minor;      /* only young blocks can have changed */
  bool exhaustive; /* offer every free cell for reuse, however few its block has */
  bool tracked;    /* the writes that fill a block may be tracked */
} SweepOptions;

/* In the pause that ends marking. */
void sweep_begin(SweepOptions how);

/* Visits about `pages` pages. Returns true, and fills in `census`, when it has reached the end. */
bool sweep_some(size_t pages, Census *census);

/* Whether a block with this many survivors has room enough to be worth allocating from. */
bool sweep_would_list(const Block *block, size_t survivors, bool tracked);

/* Between collections: gives back the blocks that the client has emptied by freeing, so that they
   can serve any size. It does nothing until enough has been freed to pay for the search. */
void sweep_freed(void);
