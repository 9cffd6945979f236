/* Sweeping: frees the cells that marking left unmarked, by rewriting their states alone. It runs
   under the lock while the program runs, all at once or a little at a time. */
#pragma once

#include "gc/heap.h"
#include "gc/policy.h"

/* In the pause that ends marking. After a minor collection only young blocks can have changed.
   When `desperate`, every free cell is offered for reuse, however few its block has. */
void sweep_begin(bool minor, bool desperate);

/* Visits about `pages` pages. Returns true, and fills in `census`, when it has reached the end. */
bool sweep_some(size_t pages, Census *census);

/* Whether a block with this many survivors has room enough to be worth allocating from. */
bool sweep_would_list(const Block *block, size_t survivors);
