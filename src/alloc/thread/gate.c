#include "alloc/thread/gate.h"

#include <limits.h>

#define MILLISECOND ((uint64_t)1000 * 1000)

/* A fork is overdue once its thread has not run for longer than a busy machine would explain. In a
   program that has shown that it does this, a moment is enough. So is a second of running, which
   may be a wait in a loop. */
#define PATIENCE_NS (20 * MILLISECOND)
#define SHORT_PATIENCE_NS MILLISECOND
#define RUNNING_PATIENCE_NS (1000 * MILLISECOND)

/* Doing without the gate reuses no memory, so it is free only this often in a fork. */
enum { BYPASSES_FREE = 64 };

uint32_t gate_state;
size_t gate_visitors;

static Lock closer;

/* Anyone, atomically. */
static size_t bypasses;         /* since the gate was closed */
static clockid_t closers_clock; /* of that thread's processor time */
static uint64_t patience = PATIENCE_NS;

__attribute__((weak)) bool gate_serves_stdio(void) {
  return false;
}

static void step_in(void) {
  if (local_has_cache()) {
    cache_lock(local.cache);
  } else {
    __atomic_add_fetch(&gate_visitors, 1, __ATOMIC_SEQ_CST);
  }
}

/* Returns the state once it is GATE_OPEN or GATE_OVERDUE. */
static GateState wait_at_gate(void) {
  uint64_t start = os_now(), looked = 0, run_time = 0;
  uint32_t state = GATE_OPEN;
  while ((state = load_acquire(&gate_state)) != GATE_OPEN && state != GATE_OVERDUE) {
    uint64_t now = os_now(), span = load_relaxed(&patience);
    if (state == GATE_FORKING && now - looked >= span) {
      uint64_t before = run_time;
      run_time = os_read_clock(load_relaxed(&closers_clock));
      if (((looked != 0 && run_time == before) || now - start >= RUNNING_PATIENCE_NS) &&
          __atomic_compare_exchange_n(&gate_state, &(uint32_t){GATE_FORKING}, GATE_OVERDUE, false,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        store_relaxed(&patience, SHORT_PATIENCE_NS);
      }
      looked = now;
    }
    futex_wait(&gate_state, state, span);
  }
  return (GateState)state;
}

/* Returns whether the thread is to do without the gate. */
static bool meet_overdue_fork(bool may_give_up) {
  if (may_give_up && __atomic_add_fetch(&bypasses, 1, __ATOMIC_RELAXED) <= BYPASSES_FREE) {
    return true;
  }
  local.holds_off_forks = !(may_give_up && gate_serves_stdio()) && os_hold_off_forks();
  if (!local.holds_off_forks) {
    futex_wait(&gate_state, GATE_OVERDUE, PATIENCE_NS);
  }
  return may_give_up && !local.holds_off_forks;
}

void gate_step_out(void) {
  if (local_has_cache()) {
    cache_unlock(local.cache);
  } else {
    __atomic_sub_fetch(&gate_visitors, 1, __ATOMIC_RELEASE);
  }
  if (local.holds_off_forks) {
    local.holds_off_forks = false;
    os_let_forks_go();
  }
}

bool gate_enter_slowly(bool may_give_up) {
  while (local.depth == 0) {
    step_in();
    uint32_t state = __atomic_load_n(&gate_state, __ATOMIC_SEQ_CST);
    if (local.closed_gate || state == GATE_OPEN ||
        (local.holds_off_forks && state != GATE_CLOSED)) {
      break;
    }
    gate_step_out();
    if (wait_at_gate() == GATE_OVERDUE && meet_overdue_fork(may_give_up)) {
      return false;
    }
  }
  local.depth++;
  return true;
}

void gate_close(GateState state) {
  lock_acquire(&closer);
  local.closed_gate = true;
  clockid_t clock = CLOCK_MONOTONIC;
  pthread_getcpuclockid(pthread_self(), &clock);
  store_relaxed(&closers_clock, clock);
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
