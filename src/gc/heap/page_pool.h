/* The heap's pages: handing out runs of them, taking them back, and giving idle ones back to the
   system. Every call needs the heap lock.

   A page is in use, idle (free but perhaps resident, with stale contents), or clean (free and
   zero). */
#pragma once

#include "pages/run_set.h"
#include "pages/space.h"

/* All zero bytes make an empty one; set space.table_bytes before the first call. */
typedef struct PagePool {
  Space space;
  size_t used;        /* pages handed out; anyone may read it */
  size_t peak;        /* the most that have been in use or idle at once */
  size_t traded;      /* pages purged lately to hold the peak down */
  size_t purged;      /* pages given back to the system so far */
  size_t dense;       /* pages handed out for dense use since the last huge page */
  size_t slow_faults; /* huge pages in a row that took longer than a pause may */
  bool huge;          /* it has grown by huge pages */
  RunSet free;        /* idle and clean pages */
  RunSet idle;
} PagePool;

/* A run that has been handed out. It is zero outside the stale part, which may be empty. */
typedef struct TakenPages {
  char *start; /* NULL if there was no memory */
  char *stale_start;
  char *stale_end;
} TakenPages;

/* Whether every page of a run is sure to be touched. Only such a run brings in a huge page. */
typedef enum PageUse { MAYBE_SPARSE, DENSE } PageUse;

/* The lowest `count` idle pages in a row, or else the lowest free ones, mapping more if need be.
   Before the heap sets a new peak, idle pages that did not fit are purged. */
TakenPages pool_take(PagePool *pool, size_t count, PageUse density);

/* Exactly the `count` pages from `start`, which follows a page in use, if they are all free. */
TakenPages pool_take_at(PagePool *pool, void *start, size_t count);

/* Takes back pages that are in use, as idle ones. */
void pool_give(PagePool *pool, void *start, size_t count);

/* Purges idle pages, highest first, until at most `keep` are left or the kernel refuses. */
void pool_purge(PagePool *pool, size_t keep);

static inline size_t pool_idle(const PagePool *pool) {
  return pool->idle.count;
}
