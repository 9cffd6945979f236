/* Every slow path runs inside the gate, and takes the allocator's locks only there. So closing it
   leaves no lock held, however many there are, which is what fork needs. A thread is inside while
   it holds its own cache's lock, so passing costs no access to shared memory but one read.

   Other fork handlers may run after Croft's, and then the C library takes locks of its own. So a
   fork may be waiting for a thread that is at the gate. Once it is overdue, malloc and free do
   without the gate for a few calls. Other calls, and later ones, enter while they hold off the
   fork's last step with one of the C library's locks. */
#pragma once

#include "alloc/thread/local.h"

typedef enum GateState { GATE_OPEN, GATE_CLOSED, GATE_FORKING, GATE_OVERDUE } GateState;

extern HIDDEN uint32_t gate_state;  /* anyone, atomically */
extern HIDDEN size_t gate_visitors; /* anyone, atomically: threads inside that have no cache */

/* True in a library that replaces malloc. Its callers may hold a stream's lock, under which they
   must not hold off a fork, so they go on doing without, at a crawl. */
bool gate_serves_stdio(void);

bool gate_enter_slowly(bool may_give_up);
void gate_step_out(void);

ALWAYS_INLINE bool gate_enter_with(bool may_give_up) {
  if (likely(local.depth == 0 && local_has_cache() && cache_try_lock(local.cache))) {
    if (likely(__atomic_load_n(&gate_state, __ATOMIC_SEQ_CST) == GATE_OPEN)) {
      local.depth = 1;
      return true;
    }
    cache_unlock(local.cache);
  }
  return gate_enter_slowly(may_give_up);
}

/* A thread may enter again from inside, but may not gain or lose its cache there. */
ALWAYS_INLINE void gate_enter(void) {
  gate_enter_with(false);
}

/* False if a fork is taking so long that it may be waiting for this thread. */
ALWAYS_INLINE bool gate_try_enter(void) {
  return gate_enter_with(true);
}

ALWAYS_INLINE void gate_leave(void) {
  ASSERT(local.depth != 0);
  if (--local.depth == 0) {
    likely(local_has_cache() && !local.holds_off_forks) ? cache_unlock(local.cache)
                                                        : gate_step_out();
  }
}

/* Keeps other threads from entering, and waits for those without a cache to leave. */
void gate_close(GateState state);
void gate_open(void);

/* In the child of a fork. */
void gate_forget_other_threads(void);
