/* A mutex that needs no initialisation, never allocates, and costs a single thread nothing. */
#pragma once

#include "os/system.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_AWAITED };

typedef struct Lock {
  uint32_t state;   /* anyone, atomically */
  uint32_t nested;  /* the forking thread: how many times it has taken the lock again */
  uintptr_t forker; /* the holder: its identity while it holds the lock across a fork, or zero */
} Lock;

/* For a lock that was found held. The first gives up after a moment: the holder is then unlikely to
   be running. */
bool lock_spin(Lock *lock);
void lock_wait(Lock *lock);

/* Sleeps while *word is `expected`, for at most `nanoseconds` unless that is zero. It may return
   early. Both calls are safe in a signal handler, and keep errno. */
void futex_wait(uint32_t *word, uint32_t expected, uint64_t nanoseconds);
void futex_wake(uint32_t *word, int how_many);

/* Sleeps for some microseconds, for a thread that polls. */
void os_nap(void);

/* Between these two no fork gets past its handlers. It is glibc's lock on the list of streams,
   which comes before any one stream's, and which a thread may take again. False in other C
   libraries. */
bool os_hold_off_forks(void);
void os_let_forks_go(void);

/* For assertions and hints: the answer may be stale unless the caller is the holder. */
static inline bool lock_is_held(const Lock *lock) {
  return load_relaxed(&lock->state) != LOCK_FREE;
}

static inline bool lock_try(Lock *lock) {
  if (os_single_threaded() && likely(lock->state == LOCK_FREE)) {
    lock->state = LOCK_HELD;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
  }
  uint32_t expected = LOCK_FREE;
  return __atomic_compare_exchange_n(&lock->state, &expected, LOCK_HELD, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

static inline void lock_acquire(Lock *lock) {
  if (unlikely(!lock_try(lock))) {
    lock_wait(lock);
  }
}

static inline void lock_release(Lock *lock) {
  if (unlikely(lock->nested != 0)) {
    lock->nested--;
  } else if (os_single_threaded()) {
    store_release(&lock->state, LOCK_FREE);
  } else if (__atomic_exchange_n(&lock->state, LOCK_FREE, __ATOMIC_RELEASE) == LOCK_AWAITED) {
    futex_wake(&lock->state, 1);
  }
}

/* Between these two the calling thread, and no other, may take the lock again: other libraries'
   fork handlers run there, and they may allocate. The second serves parent and child alike, and
   ignores a lock that was made in between. */
void lock_before_fork(Lock *lock);
void lock_after_fork(Lock *lock);
