#include "gc/base/locks.h"

#include "os/lock.h"
#include "os/segments.h"

#include <limits.h>

/* A thread gives way to a waiting fork, but only for a moment: it may hold the loader's lock
   already, with a thread that is inside the gate waiting for that. */
enum { SHUT = 1 << 30, WAIT_NS = 1000 * 1000, COURTESIES = 20 };

/* Anyone, atomically. */
static uint32_t inside; /* threads, or SHUT */
static uint32_t forks_waiting;

static bool change_inside(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&inside, &from, to, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

void gate_pass(void (*action)(void *context), void *context) {
  for (uint32_t i = 0, forks; i < COURTESIES && (forks = load_relaxed(&forks_waiting)) != 0; i++) {
    futex_wait(&forks_waiting, forks, WAIT_NS);
  }
  for (uint32_t seen; (seen = load_relaxed(&inside)) == SHUT || !change_inside(seen, seen + 1);) {
    futex_wait(&inside, SHUT, WAIT_NS);
  }
  segments_hold(action, context);
  if (__atomic_sub_fetch(&inside, 1, __ATOMIC_RELEASE) == 0 && load_relaxed(&forks_waiting) != 0) {
    futex_wake(&inside, INT_MAX);
  }
}

void gate_shut(void) {
  __atomic_add_fetch(&forks_waiting, 1, __ATOMIC_RELAXED);
  while (!change_inside(0, SHUT)) {
    futex_wait(&inside, (uint32_t)max_size(1, load_relaxed(&inside)), WAIT_NS);
  }
}

void gate_open(bool in_child) {
  store_release(&inside, 0);
  if (in_child) {
    forks_waiting = 0;
  } else {
    __atomic_sub_fetch(&forks_waiting, 1, __ATOMIC_RELAXED);
    futex_wake(&forks_waiting, INT_MAX);
  }
}
