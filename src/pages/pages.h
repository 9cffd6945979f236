/* Runs of pages: handing them out, taking them back, and giving idle ones back to the system.

   A page is in use, idle (free but perhaps resident, with stale contents), or clean (free and
   zero). The owner of a Pages serialises all calls with its own lock. All zero bytes make an empty
   one; set space.table_bytes before the first call. */
#pragma once

#include "pages/huge.h"
#include "pages/run_set.h"
#include "pages/space.h"

typedef struct Pages {
  Space space;
  size_t used;   /* pages handed out */
  size_t peak;   /* the most that have been in use or idle at once */
  size_t traded; /* pages purged lately to hold the peak down */
  size_t purged; /* pages given back to the system so far */
  HugePolicy huge;
  /* If set, hears of all memory before it is purged or unmapped. */
  void (*before_purge)(void *start, size_t size);
  RunSet free; /* idle and clean pages */
  RunSet idle;
} Pages;

/* A run that has been handed out. It is zero outside the stale part, which may be empty. */
typedef struct Grant {
  char *start; /* NULL if there was no memory */
  char *stale_start;
  char *stale_end;
} Grant;

/* The lowest `count` idle pages in a row, or else the lowest free ones, mapping more if need be.
   If every count is a multiple of a power of two up to 16, so is every run's place. Before the
   heap sets a new peak, idle pages that did not fit are purged. */
Grant pages_take(Pages *pages, size_t count);

/* Exactly the `count` pages from `start`, which follows a page in use, if they are all free. */
Grant pages_take_at(Pages *pages, void *start, size_t count);

/* Takes back any whole pages that are in use, as idle ones. */
void pages_give(Pages *pages, void *start, size_t count);

/* Purges idle pages, highest first, until at most `keep` are left or the kernel refuses. Returns
   how many went. */
size_t pages_purge(Pages *pages, size_t keep);

/* Unmaps the free pages at the top, for when address space has run out. Returns how many. */
size_t pages_shorten(Pages *pages);

static inline size_t pages_idle(const Pages *pages) {
  return pages->idle.count;
}
