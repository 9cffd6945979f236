#include "alloc/purge/background.h"

#include "alloc/observe/watch.h"
#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

/* Asleep, it still wakes this seldom, to end if the program's own threads all have. */
#define SLEEP_NS (40 * RETENTION_TICK_NS)

uint32_t background_state;

static pthread_t thread;
static bool is_joinable; /* whoever moves the state from ABSENT */

static bool change(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&background_state, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_RELAXED);
}

static bool work(void) {
  watch_attend();
  gate_enter();
  bool is_more = reclaim_expired(tick_at(os_coarse_now()), true);
  gate_leave();
  return is_more;
}

static bool is_wanted(void) {
  return load_relaxed(&options.background) && load_relaxed(&registry.attached) != 0;
}

/* It says that it is asleep one tick before it is, and looks once more: a slow path that ended just
   before saw no need to wake it. */
static void *run(void *unused) {
  local.has_ended = true; /* It needs no cache. */
  prctl(PR_SET_NAME, "croft");
  for (uint32_t state; (state = load_acquire(&background_state)) != BACKGROUND_STOPPED;) {
    futex_wait(&background_state, state, RETENTION_TICK_NS);
    if (work() && load_relaxed(&options.background)) {
      change(BACKGROUND_ASLEEP, BACKGROUND_WORKING);
    } else if (!is_wanted() && change(state, BACKGROUND_ABSENT)) {
      break;
    } else if (!change(BACKGROUND_WORKING, BACKGROUND_ASLEEP) || state == BACKGROUND_ASLEEP) {
      while (load_acquire(&background_state) == BACKGROUND_ASLEEP && is_wanted()) {
        futex_wait(&background_state, BACKGROUND_ASLEEP, SLEEP_NS);
        watch_attend();
      }
    }
  }
  return unused;
}

static void join(void) {
  if (is_joinable) {
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancelling, NULL);
    is_joinable = false;
  }
}

void background_start(void) {
  if (!background_is_missing() || !change(BACKGROUND_ABSENT, BACKGROUND_WORKING)) {
    return;
  }
  int saved = errno;
  join();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  is_joinable = pthread_create(&thread, NULL, run, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!is_joinable) {
    store_release(&background_state, BACKGROUND_STOPPED);
  }
  errno = saved;
}

void background_wake(void) {
  if (change(BACKGROUND_ASLEEP, BACKGROUND_WORKING)) {
    futex_wake(&background_state, 1);
  }
}

void background_reset(void) {
  background_state = BACKGROUND_ABSENT;
  is_joinable = false;
}

void background_stop(void) {
  __atomic_store_n(&background_state, BACKGROUND_STOPPED, __ATOMIC_SEQ_CST);
  futex_wake(&background_state, 1);
  join();
}
