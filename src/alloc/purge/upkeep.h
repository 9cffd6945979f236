/* The work that slow paths do on the side, once they have left the gate. Each piece is a short
 * step.
 */
#pragma once

#include "alloc/arena/give.h"
#include "alloc/purge/background.h"

void upkeep_settle(size_t own, bool may_rest);

/* After every slow path, which has freed or taken `own` bytes. If it `may_rest`, it takes no step
 * straight after another. */
static inline void upkeep_after_miss(size_t own, bool may_rest) {
  if (unlikely(pages_are_due(&alloc_pages) || load_relaxed(&give_has_waiting))) {
    upkeep_settle(own, may_rest);
  }
  background_thread_notify();
}

/* Both look at the clock, and take back what has expired if a tick has passed. The first is for
   when the thread's countdown has run out, and starts the next one. */
void upkeep_after_interval(void);
void upkeep_after_frees(void);

/* The thread is to look at the clock soon. Not for one that is watched, whose countdown is a
   measure. */
void upkeep_hurry(void);

/* After an option has changed. */
void upkeep_reconsider(void);
