/* The collector's account of itself: totals for the client, and lines for the log. All of it needs
   the lock, except that anyone may read the gc_totals. */
#pragma once

#include "os/base.h"

typedef enum CycleType { CYCLE_FULL, CYCLE_MINOR, CYCLE_CONCURRENT, CYCLE_TYPES } CycleType;

typedef struct GcTotals {
  size_t cycles[CYCLE_TYPES];
  size_t pauses;
  uint64_t paused_ns, longest_pause_ns, full_ns;
  size_t reclaimed; /* by the last collection */
  size_t reclaimed_before;
} GcTotals;

extern HIDDEN GcTotals gc_totals;

void stats_pause(uint64_t nanoseconds);

/* A collection has ended, `nanoseconds` after it began. */
void stats_cycle(CycleType type, uint64_t nanoseconds, size_t live, size_t reclaimed);

/* Logs the mode if it has changed. Both strings are static. */
void stats_mode(const char *mode, const char *why);

void stats_summary(void);
