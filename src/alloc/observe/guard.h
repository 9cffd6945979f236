/* CROFT_OPTIONS=guard: a few blocks, chosen at random, each get a page of their own between two
   that cannot be touched. The block lies at the page's end, and the page is closed when it is
   freed. So an overrun or a use after free faults, and is reported. Nothing here takes a lock. */
#pragma once

#include "alloc/base/request.h"

/* Set at the start, except for the last two. */
typedef struct GuardPool {
  uintptr_t start;
  size_t size;
  uint64_t interval;   /* anyone, atomically: mean bytes between guarded blocks; zero when off */
  bool is_slack_known; /* anyone, atomically: the program has asked how sizes are rounded up */
} GuardPool;

extern HIDDEN GuardPool guard;

static inline bool guard_owns(const void *block) {
  return (uintptr_t)block - guard.start < guard.size;
}

void guard_start(void);

/* Counts a request that was chosen, and keeps those to a steady rate. */
void guard_note_choice(void);

/* NULL if the request does not suit, or there is no room. `caller` is a return address, from which
   the block's stack is kept. */
void *guard_allocate(Request request, uintptr_t caller);

/* Both stop the program unless the block is live and whole. After the second, the program may use
   all the bytes that it returns. */
void guard_free(void *block);
size_t guard_usable_size(const void *block);

/* From now on the program may use any block up to its rounded size. */
static inline void guard_allow_slack(void) {
  if (unlikely(guard.size != 0) && !load_relaxed(&guard.is_slack_known)) {
    store_relaxed(&guard.is_slack_known, true);
  }
}
