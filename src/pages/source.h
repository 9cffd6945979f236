/* The source of fresh pages, and the place where pages go back to the system.

   It holds no resident memory. It knows which pages of its address space are free, maps and unmaps
   them by the chunk, and decides which chunks become huge pages. Its system calls are made with
   the pages concerned taken out of the free set, and the lock released. */
#pragma once

#include "os/lock.h"
#include "pages/run_set.h"
#include "pages/space.h"

/* A chunk is the pages of one huge page. */
enum { CHUNK_PAGES = HUGE_PAGE / PAGE };

/* The source's own table. The owner's must be logically zero for free pages, and are purged. */
enum { TABLE_CHUNKS, FIRST_OWNER_TABLE };

/* All zero bytes make an empty one; set the owner's space.table_bytes before the first call. */
typedef struct Source {
  Lock lock;
  Lock growth;   /* taken before `lock`, and only to add address space */
  size_t visits; /* the lock: times that it was taken */
  Run trial; /* anyone, since it is only a guess: the base pages last given out for large blocks */
  size_t credit;       /* the same: huge pages that large blocks have earned */
  Run advised;         /* the lock: covers all pages where huge ones are asked for */
  size_t advice_count; /* the lock: how often they were; anyone may read it */
  size_t held;         /* anyone, atomically: bytes given out or charged */
  size_t peak;         /* anyone, atomically: the most that `held` has been */
  size_t purged;       /* anyone, atomically: bytes given back so far */
  size_t mapped;       /* anyone, atomically: bytes of address space in use for pages */
  RunSet free;         /* the lock */
  Space space;         /* `growth` */
} Source;

/* How much of its pages a program can be expected to touch. */
typedef enum Density {
  DENSITY_FULL,    /* blocks no larger than a page, which cannot be used without touching it */
  DENSITY_UNKNOWN, /* larger blocks: huge pages only if the ones before them were touched */
  DENSITY_IGNORED, /* no huge pages, as near a memory limit */
} Density;

typedef struct Demand {
  size_t first; /* the page where the run must start, after one that is in use; or NO_PAGE */
  size_t least, most;
  Density density;
} Demand;

/* The lowest free run of `least` to `most` pages, and the rest of a huge page that it ends in. The
   run is empty if there is no memory. *zeroed says whether it is known to be zero. */
Run source_take(Source *source, Demand demand, bool *zeroed);

/* Gives runs of whole system pages back to the system. */
void source_release(Source *source, const Run *runs, size_t count);

/* Unmaps every free chunk, for when address space has run out. */
void source_unmap_free(Source *source);

/* Counts memory that is mapped elsewhere as held. False if it would exceed the option `limit`. */
bool source_charge(Source *source, size_t bytes);
void source_refund(Source *source, size_t bytes);

/* Whether this page lies in a gap of the source's, where the kernel may have put something else. */
bool source_is_gap(const Source *source, size_t page);

/* Whether the program has touched most of the last huge page's worth of these bytes. */
bool source_looks_dense(const void *start, size_t size);
