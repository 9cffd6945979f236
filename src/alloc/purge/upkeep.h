/* The work that slow paths do on the side, once they have left the gate. */
#pragma once

#include "alloc/arena/page_heap.h"
#include "alloc/purge/background.h"

void upkeep_enforce_allowance(void);

/* After every slow path. */
static inline void upkeep_after_miss(void) {
  if (unlikely(load_relaxed(&page_heap_is_over_quota))) {
    upkeep_enforce_allowance();
  }
  background_thread_notify();
}

/* Both look at the clock, and apply the rule of retention if a tick has passed. The first is for
   when the thread's countdown has run out, and starts the next one. */
void upkeep_after_interval(void);
void upkeep_after_frees(void);
