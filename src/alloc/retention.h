/* Policy: how much idle memory stays resident. */
#pragma once

#include "os/base.h"

/* Kept in any case: refaulting this much takes a few milliseconds. */
#define RETAIN_BASE (16 * MIB)

/* The most that regret can add once nothing is in use, and the most that arenas can borrow.
   With the base, these bound what a program keeps after freeing everything. */
#define RETAIN_BONUS_MAX (24 * MIB)
#define RETAIN_LENT_MAX (12 * MIB)

/* Purged memory that is needed again within this many nanoseconds should have been kept. */
#define REGRET_WINDOW 2000000000u

typedef struct Retention {
  size_t bonus;       /* bytes added to the allowance */
  size_t purged;      /* bytes purged lately and not yet needed again */
  uint64_t purged_at; /* when */
} Retention;

/* A heap of a few large blocks swings by as much as it holds. */
static inline size_t retention_allowance(const Retention *retention, size_t used) {
  return RETAIN_BASE + min_size(used, RETAIN_BASE) + used / 4 +
         min_size(retention->bonus, RETAIN_BONUS_MAX + used);
}

static inline void retention_note_purge(Retention *retention, size_t bytes, size_t used,
                                        uint64_t now) {
  if (now - retention->purged_at > REGRET_WINDOW) {
    retention->bonus /= 2;
    retention->purged = 0;
  }
  retention->purged += bytes;
  if (retention->purged > 4 * retention_allowance(retention, used)) {
    retention->bonus = 0; /* It would save too little of a burst this large. */
  }
  retention->purged_at = now;
}

static inline void retention_note_fresh(Retention *retention, size_t bytes, uint64_t now) {
  if (now - retention->purged_at > REGRET_WINDOW) {
    retention->purged = 0;
  }
  size_t regretted = min_size(bytes, retention->purged);
  retention->purged -= regretted;
  retention->bonus += regretted;
}
