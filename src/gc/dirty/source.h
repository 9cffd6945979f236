/* Who tracks writes to the heap, and what happens when that is refused or lost.

   A page that the watch table calls clean has not been written since a moment when every marked
   object on it had just been scanned, or was waiting to be. Any other page counts as written. So
   failing to arm a page costs only time, and all care goes into never wrongly calling one clean.

   Everything in this folder needs the heap lock, unless it says otherwise. */
#pragma once

#include "gc/heap/heap.h"
#include "os/pins.h"
#include "os/tracking.h"

/* Starts tracking if it has not been. Returns NULL, or why there is none. */
const char *dirty_open(void);

/* The same answer from what is known so far, without asking the kernel. */
const char *dirty_obstacle(void);

/* What the user could do about that obstacle. */
const char *dirty_remedy(void);

/* Between collections: forgets an obstacle that may have passed. */
void dirty_retry(void);

/* Who is tracking writes, or would be. */
TrackingSource dirty_source(void);

/* Whether writes are being tracked. If that has been lost, every page now counts as written. */
bool dirty_is_intact(void);

/* The rest is for this folder. */

typedef struct DirtyPages {
  Tracker tracker;
  const char *obstacle; /* once set, for good; but see dirty_retry */
  bool armed;           /* some page may be clean */
  bool disarming;       /* every page counts as written, but some may still be armed */
  /* Between pauses, the marker's alone. */
  size_t covered[MAX_RANGES]; /* bytes of each range that the tracker knows of */
  const char *failure;        /* why the table cannot be trusted, or NULL */
  PinSearch pins;
  bool may_be_pinned; /* a page has been armed since the last thorough look for pins */
} DirtyPages;

extern HIDDEN DirtyPages dirty;

static inline bool dirty_is_manual(void) {
  return load_relaxed(&dirty.tracker.source) == TRACKING_MANUAL;
}

static inline Span dirty_covered(size_t range) {
  char *base = (char *)heap.pages.space.ranges[range].base;
  return (Span){base, base + dirty.covered[range]};
}

static inline uint8_t *dirty_table(size_t range) {
  return heap.pages.space.ranges[range].table[TABLE_WATCH];
}

/* Both set `failure`, and need no lock. The first takes the result of a call to the tracker. The
   second must come between arming a page and scanning it, and then thoroughly before the page is
   taken for clean. */
void dirty_require(bool succeeded);
void dirty_require_unpinned(bool thoroughly);

void dirty_call_all_written(void);
void dirty_lift_all(void);
