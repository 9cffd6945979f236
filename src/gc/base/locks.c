#include "gc/base/locks.h"

#include "os/segments.h"

#include <limits.h>

enum {
  EXCLUSIVE = 1 << 30,
  /* Far longer than the collector holds the heap lock outside a pause. */
  WAIT_NS = 1000 * 1000,
  /* A collection gives way to a waiting fork only for this many waits: its thread may hold the
     loader's lock already, with a sharer of the fork lock waiting for that. */
  MOST_YIELDS = 20,
};

Lock heap_mutex;
__thread unsigned heap_lock_depth;

/* Anyone, atomically. */
static struct {
  uint32_t holders; /* threads, or EXCLUSIVE */
  uint32_t wanting_it_alone;
} fork_lock;

static __thread bool holds_all, forks_alone;

static bool change_holders(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&fork_lock.holders, &from, to, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

static void acquire_shared(void) {
  uint32_t seen = 0;
  for (int i = 0; i < MOST_YIELDS && (seen = load_relaxed(&fork_lock.wanting_it_alone)) != 0; i++) {
    futex_wait(&fork_lock.wanting_it_alone, seen, WAIT_NS);
  }
  while ((seen = load_relaxed(&fork_lock.holders)) == EXCLUSIVE ||
         !change_holders(seen, seen + 1)) {
    futex_wait(&fork_lock.holders, EXCLUSIVE, WAIT_NS);
  }
}

static void release_shared(void) {
  if (__atomic_sub_fetch(&fork_lock.holders, 1, __ATOMIC_RELEASE) == 0 &&
      load_relaxed(&fork_lock.wanting_it_alone) != 0) {
    futex_wake(&fork_lock.holders, INT_MAX);
  }
}

static void acquire_alone(void) {
  __atomic_add_fetch(&fork_lock.wanting_it_alone, 1, __ATOMIC_RELAXED);
  while (!change_holders(0, EXCLUSIVE)) {
    futex_wait(&fork_lock.holders, (uint32_t)max_size(1, load_relaxed(&fork_lock.holders)),
               WAIT_NS);
  }
}

static void release_alone(void) {
  store_release(&fork_lock.holders, 0);
  __atomic_sub_fetch(&fork_lock.wanting_it_alone, 1, __ATOMIC_RELAXED);
  futex_wake(&fork_lock.wanting_it_alone, INT_MAX);
}

/* Like heap_lock, but gives up after about WAIT_NS. */
static bool try_heap_lock(void) {
  if (heap_lock_depth == 0 && !lock_try(&heap_mutex)) {
    uint64_t deadline = os_now() + WAIT_NS;
    while (__atomic_exchange_n(&heap_mutex.state, LOCK_AWAITED, __ATOMIC_ACQUIRE) != LOCK_FREE) {
      if (os_now() >= deadline) {
        return false;
      }
      futex_wait(&heap_mutex.state, LOCK_AWAITED, WAIT_NS);
    }
  }
  heap_lock_depth++;
  return true;
}

typedef struct LockedCall {
  void (*action)(void *context);
  void *context;
  bool done;
} LockedCall;

static void call_under_heap_lock(void *context) {
  LockedCall *call = context;
  call->done = try_heap_lock();
  if (call->done) {
    holds_all = true;
    call->action(call->context);
    holds_all = false;
    heap_unlock();
  }
}

void locks_hold_all(bool alone, void (*action)(void *context), void *context) {
  ASSERT(!holds_all);
  for (LockedCall call = {action, context, false};;) {
    (alone ? acquire_alone : acquire_shared)();
    segments_hold(call_under_heap_lock, &call);
    (alone ? release_alone : release_shared)();
    if (call.done) {
      return;
    }
    heap_lock();
    heap_unlock();
  }
}

bool locks_are_all_held(void) {
  return holds_all;
}

/* If this thread has the loader's lock then no other does, and sharers may be waiting for it. */
void locks_before_fork(void) {
  forks_alone = !holds_all && !segments_are_held();
  if (forks_alone) {
    acquire_alone();
  }
  heap_lock();
}

void locks_after_fork(bool in_child) {
  heap_unlock();
  if (in_child) {
    fork_lock.holders = holds_all;
    fork_lock.wanting_it_alone = 0;
  } else if (forks_alone) {
    release_alone();
  }
}
