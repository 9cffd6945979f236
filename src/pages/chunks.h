/* The page layer's address space, which it maps and unmaps by the chunk. Call these without the
   lock, unless noted. */
#pragma once

#include "pages/pages.h"

/* What is known of a chunk. Anyone, atomically. */
typedef enum ChunkFlag {
  CHUNK_HUGE = 1,    /* it may be one huge page */
  CHUNK_TABLED = 2,  /* it may have a page table, which keeps a huge page out */
  CHUNK_STALE = 4,   /* a purge has failed here, so its clean pages may not be zero */
  CHUNK_GAP = 8,     /* unmapped and all free; or lost to another's mapping, and never free again */
  CHUNK_CHOSEN = 16, /* the thread that has claimed it is about to ask for a huge page */
} ChunkFlag;

bool chunk_has(const Pages *pages, size_t page, ChunkFlag flag);

/* These apply to each chunk that the run touches. */
void chunks_mark(Pages *pages, Run run, unsigned flags);
void chunks_unmark(Pages *pages, Run run, unsigned flags);

/* The first stretch of whole chunks that the run touches and that have the flag, or lack it. It may
   be empty. */
Run chunks_next(const Pages *pages, Run run, ChunkFlag flag, bool have);

#define FOR_EACH_STRETCH(stretch, pages, run, flag, have)                                          \
  for (Run stretch = chunks_next(pages, run, flag, have); (stretch).first < (stretch).end;         \
       (stretch) = chunks_next(pages, (Run){(stretch).end, (run).end}, flag, have))

/* Sees to it that `count` pages at the top are free; and start at `first`, unless that is NO_PAGE.
 */
bool chunks_grow(Pages *pages, size_t first, size_t count);

/* Maps the gaps among pages that the caller has claimed. Returns the one that it could not map, and
   whether that is lost to somebody else's mapping; or else an empty run. */
Run chunks_fill_gaps(Pages *pages, Run claimed, bool *is_lost);

/* Empties claimed chunks, page tables and all. */
void chunks_renew(Pages *pages, Run chunks);

/* Makes a purged run clean, and retires the chunks that it leaves wholly so. The lock is held on
   entry and on return, but not throughout. */
void chunks_free_purged(Pages *pages, Run run, bool must_unmap);

/* Unmaps every clean chunk, for when memory has run out. It first waits for the pages that other
 * threads are giving back. */
void chunks_unmap_clean(Pages *pages);
