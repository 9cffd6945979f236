/* The page layer, which owns every page of a heap, resident or not. The allocator and the collector
   have one each. This file keeps its books; take.h hands pages out, and purge.h returns them to the
   system.

   A page is in use, idle (free, and perhaps resident with stale contents), or clean (free and not
   resident). System calls are made with the pages concerned taken out of the free set, and the lock
   released. */
#pragma once

#include "os/lock.h"
#include "os/memory.h"
#include "pages/rules.h"
#include "pages/run_set.h"
#include "pages/space.h"

/* A chunk is the pages of one huge page. */
enum { CHUNK_PAGES = HUGE_PAGE / PAGE };

/* The layer's own table. The owner's must be logically zero for free pages, and are purged. */
enum { TABLE_CHUNKS, FIRST_OWNER_TABLE };

/* A time on os_now's clock by which a piece of work is to stop. */
typedef uint64_t Deadline;
#define NO_DEADLINE UINT64_MAX

/* What a call may spend on work for others. With the batch that overruns it, under a millisecond.
 */
static inline Deadline deadline_for_a_step(void) {
  return os_now() + (uint64_t)200 * 1000;
}

static inline bool deadline_has_passed(Deadline deadline) {
  return deadline != NO_DEADLINE && os_now() >= deadline;
}

typedef enum RecallReason {
  RECALL_FOR_REUSE, /* a cache may keep what it is likely to need itself */
  RECALL_FOR_PURGE, /* runs of CHUNK_PAGES must be whole chunks */
  RECALL_FOR_TRIM,  /* the same, and it is worth waiting for a lock */
} RecallReason;

/* An owner may park free pages in caches of its own. This asks it to give about `bytes` of them to
   pages_unpark, in runs of `least` pages or more, and returns how many bytes it gave. It is called
   with no lock held. */
typedef size_t PagesRecall(size_t bytes, size_t least, RecallReason reason);

/* A few pages of a block, which were not resident when the block was given out. */
typedef struct Witness {
  char *start; /* anyone may read it; NULL for none */
  size_t pages, block;
  uintptr_t thread; /* that got the block */
} Witness;

enum { ADVISED_RUNS = 32 };

/* All zero bytes make an empty one. Set the owner's space.table_bytes before the first call. */
typedef struct Pages {
  Space space; /* `growth` */
  /* The owner's, set before the first call. */
  PagesRecall *recall; /* or NULL */
  /* Or NULL. Huge pages are about to be split, which a few cached blocks may be the cause of. */
  void (*unpin)(Deadline deadline);
  bool stays_mapped;  /* no chunk is ever unmapped or mapped anew */
  bool splits_pages;  /* runs need not be whole system pages */
  size_t kept_tables; /* so many of the last tables describe free pages too, and are never purged */
  /* Anyone, atomically. All are in bytes. */
  size_t
      reserve; /* the owner's: free pages that it is about to use, which stay whatever the time */
  size_t allowed; /* what the allowance came to when it was last worked out */
  size_t ceiling; /* `held` at which a control group's limit is reached, or zero for no limit */
  size_t read_at; /* `held` when that was read */
  bool is_due;    /* pages_settle has something to do */
  _Alignas(CACHE_LINE) size_t held; /* in use, idle, or charged */
  size_t idle_bytes, parked;        /* free and resident: here, and with the owner */
  size_t least_free, most_free;     /* the bounds of their sum in this tick */
  size_t peak;                      /* the most that `held` has been */
  size_t untouched; /* the lock: of `held`, what was given to blocks that are taken to be sparse */
  size_t recent_peak;  /* the same lately */
  size_t purged;       /* given back so far */
  size_t mapped;       /* address space in use for pages */
  size_t longest_idle; /* in pages */
  size_t grown;        /* the lock: fresh pages that have been taken lately */
  size_t dense;        /* the lock: those, at any time, for blocks that are taken to be dense */
  size_t growing;      /* threads that are fetching fresh pages */
  _Alignas(CACHE_LINE) Lock growth; /* taken before `lock`, and only to add address space */
  Lock lock;                        /* guards the rest */
  size_t visits;                    /* times that it was taken; anyone may read it */
  size_t expired;                   /* bytes that are due to go; anyone may read it */
  size_t purging; /* threads that have claimed pages to purge; anyone may read it */
  Expiry expiry;
  Allowance allowance;
  Exchange exchange;
  Trust trust;
  Witness witness;
  size_t unwitnessed;        /* bytes given out since the last witness */
  bool was_dense;            /* the last fresh pages were for small blocks */
  Run advised[ADVISED_RUNS]; /* where huge pages are asked for */
  size_t newest_advice;
  RunSet free; /* idle and clean pages */
  RunSet idle;
} Pages;

/* The kernel's setting, once pages_start has read it. */
extern HIDDEN HugeMode pages_huge_mode;

/* Reads the settings that are in files. Call it as the program starts: the layer opens none later.
 */
void pages_start(void);

/* Takes back a run of whole system pages, as idle ones. Call pages_settle if that is then due. */
void pages_give(Pages *pages, Run run);

/* The owner's parked pages have changed by this many bytes. */
void pages_park(Pages *pages, ptrdiff_t change);

/* Takes over runs that were counted as parked. */
void pages_unpark(Pages *pages, const Run *runs, size_t count);

/* Counts memory that is mapped elsewhere as held. False if it would exceed the option `limit`.
   Neither takes a lock. */
bool pages_charge(Pages *pages, size_t bytes);
void pages_refund(Pages *pages, size_t bytes);

static inline size_t pages_held(const Pages *pages) {
  return load_relaxed(&pages->held);
}

/* Bytes that are free and resident. */
static inline size_t pages_free(const Pages *pages) {
  return load_relaxed(&pages->idle_bytes) + load_relaxed(&pages->parked);
}

static inline size_t pages_used(const Pages *pages) {
  return excess_of(pages_held(pages), pages_free(pages));
}

/* What a control group's limit would leave if no free page were kept, or SIZE_MAX. */
size_t pages_headroom(const Pages *pages);

/* Reads that limit again. The last `untouched` bytes that were taken are not in its usage yet. */
void pages_read_limit(Pages *pages, size_t untouched);

static inline bool pages_are_due(const Pages *pages) {
  return load_relaxed(&pages->is_due);
}

/* For when an option or `reserve` has changed. */
static inline void pages_reconsider(Pages *pages) {
  store_relaxed(&pages->is_due, true);
}

/* The rest are for the layer's own files. */

static inline void pages_lock(Pages *pages) {
  lock_acquire(&pages->lock);
  counter_add(&pages->visits, 1);
}

/* Also publishes what is read without the lock. */
void pages_unlock(Pages *pages);

Circumstances pages_circumstances(const Pages *pages);

/* The free bytes that the rules apply to: all but the owner's reserve. */
size_t pages_spare(const Pages *pages);

/* For the rule of exchange: a peak that is made of untouched pages is none. It needs the lock. */
static inline size_t pages_touched(const Pages *pages, size_t bytes) {
  return excess_of(bytes, pages->untouched);
}

static inline char *pages_address(const Pages *pages, size_t page) {
  return space_address(&pages->space, page);
}
