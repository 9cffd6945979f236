#include "os/lock.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's numbers, for a futex private to this process. */
enum { WAIT_PRIVATE = 128, WAKE_PRIVATE = 129 };

/* About as long as a batch of blocks takes to move, and less than a sleep and a wake-up cost. */
enum { SPINS = 128 };

void futex_wait(uint32_t *word, uint32_t expected, uint64_t nanoseconds) {
  struct timespec limit = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
  int saved = errno;
  syscall(SYS_futex, word, WAIT_PRIVATE, expected, nanoseconds != 0 ? &limit : NULL);
  errno = saved;
}

void futex_wake(uint32_t *word, int how_many) {
  int saved = errno;
  syscall(SYS_futex, word, WAKE_PRIVATE, how_many);
  errno = saved;
}

/* Yielding instead would starve a thread of lower priority. */
void os_nap(void) {
  uint32_t word = 0;
  futex_wait(&word, 0, (uint64_t)20 * 1000);
}

extern void _IO_list_lock(void) __attribute__((weak, visibility("default")));
extern void _IO_list_unlock(void) __attribute__((weak, visibility("default")));

bool os_hold_off_forks(void) {
  if (_IO_list_lock != NULL) {
    _IO_list_lock();
  }
  return _IO_list_lock != NULL;
}

void os_let_forks_go(void) {
  _IO_list_unlock();
}

static bool held_for_fork_by_caller(const Lock *lock) {
  return load_relaxed(&lock->forker) == (uintptr_t)pthread_self();
}

bool lock_spin(Lock *lock) {
  if (held_for_fork_by_caller(lock)) {
    lock->nested++;
    return true;
  }
  for (int spin = 0; spin < SPINS; spin++) {
    if (load_relaxed(&lock->state) == LOCK_FREE && lock_try(lock)) {
      return true;
    }
    os_spin_pause();
  }
  return false;
}

void lock_wait(Lock *lock) {
  if (lock_spin(lock)) {
    return;
  }
  while (__atomic_exchange_n(&lock->state, LOCK_AWAITED, __ATOMIC_ACQUIRE) != LOCK_FREE) {
    futex_wait(&lock->state, LOCK_AWAITED, 0);
  }
}

void lock_before_fork(Lock *lock) {
  lock_acquire(lock);
  store_relaxed(&lock->forker, (uintptr_t)pthread_self());
}

void lock_after_fork(Lock *lock) {
  if (held_for_fork_by_caller(lock)) {
    store_relaxed(&lock->forker, 0);
    lock_release(lock);
  }
}
