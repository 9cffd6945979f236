/* Write tracking: which pages have been written since they were armed.

   The answer is kept in a map that the caller owns, a byte for each 4 KiB. Zero is always safe:
   it means written, or never armed. The kernel can record writes by itself (Linux 6.7), pages can
   be protected (os/protection.h), or a program can report its own. The owner serialises every call
   but tracking_report. */
#pragma once

#include "os/descriptor.h"
#include "os/probe.h"
#include "os/watch.h"

typedef enum TrackingSource {
  TRACKING_NONE,
  TRACKING_KERNEL,
  TRACKING_PROTECTION,
  TRACKING_MANUAL
} TrackingSource;

/* All zero bytes make a closed one. */
typedef struct Tracker {
  TrackingSource source;
  KeptDescriptor faults;  /* the userfaultfd */
  KeptDescriptor pagemap; /* this process's */
  char *same_process;     /* a page that a fork wipes */
} Tracker;

/* Returns NULL, or why it could not. A seccomp filter may kill a process for asking the kernel,
   so under one it asks only if told to `insist`. */
const char *tracking_open(Tracker *tracker, TrackingSource source, bool insist);

/* Returns NULL, or why tracking is lost. Ask before each batch of the five calls below. */
const char *tracking_check(const Tracker *tracker);

/* Memory must be covered before it is named in another call. */
bool tracking_cover(const Tracker *tracker, Span span);

/* Zeroes the bytes of written pages; `map` is the byte for span.start. After a failure nothing in
   the map can be trusted. */
bool tracking_harvest(const Tracker *tracker, Span span, uint8_t *map);

/* Forgets the writes so far to every kernel page that `span` touches, and watches for more. The
   caller may then call those pages clean. Not for protection, which may cover only what it must. */
bool tracking_arm(const Tracker *tracker, Span span);

/* Arms whole kernel pages while the program runs, and calls them clean. No write is lost: `before`
   gets a copy of their bytes in which every page written until then says so. After a failure
   nothing in the map can be trusted. Not for the manual source. */
bool tracking_rearm(const Tracker *tracker, Span span, uint8_t *map, uint8_t *before);

/* Spares the next writes their faults. The map must already say written. */
bool tracking_disarm(const Tracker *tracker, Span span);

/* Closes only what is still the tracker's own. The kernel then disarms every page, unless it is
   protected. */
void tracking_close(Tracker *tracker);

/* The manual source: the program has written to the page with this byte. */
static inline void tracking_report(uint8_t *map) {
  store_relaxed(map, WATCH_WRITTEN);
}
