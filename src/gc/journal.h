/* The collector's account of itself: totals for the client, and lines for the log. All of it needs
   the lock, except that anyone may read the totals. */
#pragma once

#include "os/base.h"

typedef enum CycleKind { CYCLE_FULL, CYCLE_MINOR, CYCLE_CONCURRENT, CYCLE_KINDS } CycleKind;

typedef struct Totals {
  size_t cycles[CYCLE_KINDS];
  size_t pauses;
  uint64_t paused_ns, longest_pause_ns, full_ns;
  size_t reclaimed; /* by the last collection */
  size_t reclaimed_before;
} Totals;

extern HIDDEN Totals totals;

void journal_pause(uint64_t nanoseconds);

/* A collection has ended, `nanoseconds` after it began. */
void journal_cycle(CycleKind kind, uint64_t nanoseconds, size_t live, size_t reclaimed);

/* Logs the mode if it has changed. Both strings are static. */
void journal_mode(const char *mode, const char *why);

void journal_summary(void);
