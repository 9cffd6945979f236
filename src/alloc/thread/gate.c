#include "alloc/thread/gate.h"

#include <limits.h>

/* Longer than most forks take, and short enough for a deadlock to pass as a hiccup. */
#define PATIENCE_NS ((uint64_t)20 * 1000 * 1000)

enum { BYPASSES_FREE = 64 };

uint32_t gate_state;
size_t gate_visitors;

static Lock closer;

static size_t bypasses; /* anyone, atomically: since the gate was closed */

static void step_in(void) {
  if (local_has_cache()) {
    cache_lock(local.cache);
  } else {
    __atomic_add_fetch(&gate_visitors, 1, __ATOMIC_SEQ_CST);
  }
}

void gate_leave_slowly(void) {
  __atomic_sub_fetch(&gate_visitors, 1, __ATOMIC_RELEASE);
}

static bool wait_until_open(bool may_give_up) {
  uint64_t start = os_now();
  for (uint32_t state; (state = load_acquire(&gate_state)) != GATE_OPEN;) {
    if (may_give_up && state == GATE_OVERDUE) {
      /* Doing without reuses no memory, so a thread that keeps at it is slowed to a crawl. */
      if (__atomic_add_fetch(&bypasses, 1, __ATOMIC_RELAXED) > BYPASSES_FREE) {
        futex_wait(&gate_state, state, PATIENCE_NS);
      }
      return false;
    }
    if (state == GATE_FORKING && os_now() - start >= PATIENCE_NS) {
      __atomic_compare_exchange_n(&gate_state, &state, GATE_OVERDUE, false, __ATOMIC_RELAXED,
                                  __ATOMIC_RELAXED);
    } else {
      futex_wait(&gate_state, state, PATIENCE_NS);
    }
  }
  return true;
}

bool gate_enter_slowly(bool may_give_up) {
  while (local.depth == 0) {
    step_in();
    if (local.closed_gate || __atomic_load_n(&gate_state, __ATOMIC_SEQ_CST) == GATE_OPEN) {
      break;
    }
    local_has_cache() ? cache_unlock(local.cache) : gate_leave_slowly();
    if (!wait_until_open(may_give_up)) {
      return false;
    }
  }
  local.depth++;
  return true;
}

void gate_close(GateState state) {
  lock_acquire(&closer);
  local.closed_gate = true;
  store_relaxed(&bypasses, 0);
  __atomic_store_n(&gate_state, state, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&gate_visitors, __ATOMIC_SEQ_CST) >
         (local.depth != 0 && !local_has_cache())) {
    os_nap();
  }
}

void gate_open(void) {
  local.closed_gate = false;
  store_release(&gate_state, GATE_OPEN);
  futex_wake(&gate_state, INT_MAX);
  lock_release(&closer);
}

void gate_forget_other_threads(void) {
  gate_visitors = local.depth != 0 && !local_has_cache();
}
