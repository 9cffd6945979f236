/* A process ends with its last thread, so this one must end before the program's last does. It has
   owners for that: the thread that loaded the library, which is nearly always the main one, and any
   that has started it. The last owner to end takes it along. */
#include "os/background_thread.h"

#include "os/lock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Asleep, it still looks this seldom, for requests that come from outside the process. */
enum { PERIODS_A_SLEEP = 40 };

uint32_t background_state;

/* Held to start or end the thread, and while it stands aside. It guards all of `thread`. */
static Lock lock;

static struct {
  BackgroundWork *work;
  uint64_t period;
  int spared_signal; /* or zero */
  pthread_t handle;
  clockid_t clock; /* of its processor time, which names it to the kernel; anyone may read it */
  bool is_orphaned;
  size_t owners;
  bool has_key;
  pthread_key_t key; /* set in each owner */
} thread;

static Sandbox sandbox; /* anyone, atomically */

static bool change(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&background_state, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_RELAXED);
}

/* It says that it is asleep one period before it is, and looks once more: whoever made work just
   before saw no need to wake it. */
static void *run(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  if (load_relaxed(&sandbox) == SANDBOX_NONE) {
    prctl(PR_SET_NAME, "croft", 0, 0, 0);
  }
  bool is_idle = false;
  for (uint32_t state; (state = load_acquire(&background_state)) >= BACKGROUND_WORKING;) {
    is_idle = is_idle && state == BACKGROUND_ASLEEP;
    futex_wait(&background_state, state, thread.period * (is_idle ? PERIODS_A_SLEEP : 1));
    if (load_acquire(&background_state) != state) {
      continue;
    }
    if (thread.work(false)) {
      change(BACKGROUND_ASLEEP, BACKGROUND_WORKING);
    } else {
      is_idle = !change(BACKGROUND_WORKING, BACKGROUND_ASLEEP);
    }
  }
  if (thread.is_orphaned) {
    thread.work(true);
  }
  return unused;
}

/* Only a thread of the same process can read it. Sandboxes allow this call more often than tgkill.
 */
static bool can_read_its_clock(void) {
  return syscall(SYS_clock_gettime, load_relaxed(&thread.clock), &(struct timespec){0}) == 0;
}

/* False too in the child of a raw clone or a vfork, which ran no fork handler. */
static bool is_in_this_process(void) {
  return can_read_its_clock() || errno != EINVAL;
}

/* A program that has threads of its own is taken to allow them, unless its filter shows otherwise.
 */
static bool may_create(void) {
  Sandbox known = load_relaxed(&sandbox);
  return known != SANDBOX_WITHOUT_THREADS && (known != SANDBOX_UNSEEN || !os_single_threaded());
}

static void create(void) {
  ASSERT(lock_is_held(&lock));
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  if (thread.spared_signal != 0) {
    sigdelset(&all, thread.spared_signal);
  }
  store_relaxed(&thread.clock, CLOCK_MONOTONIC);
  thread.is_orphaned = false;
  store_release(&background_state, BACKGROUND_WORKING);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool is_created = pthread_create(&thread.handle, NULL, run, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  clockid_t clock = 0;
  if (is_created && pthread_getcpuclockid(thread.handle, &clock) == 0) {
    store_relaxed(&thread.clock, clock);
  } else {
    store_release(&background_state, BACKGROUND_STOPPED);
  }
}

/* pthread_join returns while the kernel still counts the thread. That forgets its id and takes it
   off the process's list under one lock, which sigaction then waits for. */
static void join(void) {
  int cancelling = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  pthread_join(thread.handle, NULL);
  pthread_setcancelstate(cancelling, NULL);
  while (can_read_its_clock()) {
    os_nap();
  }
  sigaction(SIGURG, NULL, &(struct sigaction){0});
}

/* Returns whether there was a thread to end. */
static bool end(BackgroundState next) {
  ASSERT(lock_is_held(&lock));
  if (!background_thread_is_running()) {
    change(BACKGROUND_ABSENT, next);
    return false;
  }
  int saved = errno;
  bool is_here = is_in_this_process(); /* Once it is told, it may be gone at any moment. */
  __atomic_store_n(&background_state, next, __ATOMIC_SEQ_CST);
  futex_wake(&background_state, 1);
  if (is_here) {
    join();
  }
  errno = saved;
  return true;
}

static void lose_owner(void *unused) {
  (void)unused;
  lock_acquire(&lock);
  if (--thread.owners == 0) {
    thread.is_orphaned = true;
    end(BACKGROUND_ABSENT);
  }
  lock_release(&lock);
}

static bool become_owner(void) {
  if (pthread_getspecific(thread.key) != NULL) {
    return true;
  }
  bool is_owner = pthread_setspecific(thread.key, &thread) == 0;
  thread.owners += is_owner;
  return is_owner;
}

void background_thread_reset(void) {
  int saved = errno;
  lock = (Lock){0};
  thread.has_key = thread.has_key || pthread_key_create(&thread.key, lose_owner) == 0;
  background_state = BACKGROUND_STOPPED;
  if (thread.has_key) {
    thread.owners = pthread_getspecific(thread.key) != NULL;
    become_owner();
    background_state = BACKGROUND_ABSENT;
  }
  errno = saved;
}

void background_thread_spare_signal(int signal) {
  thread.spared_signal = signal;
}

void background_thread_start(BackgroundWork *work, uint64_t period_ns) {
  if (!background_thread_is_absent() || !may_create() || !lock_try(&lock)) {
    return;
  }
  int saved = errno;
  if (background_thread_is_absent() && become_owner()) {
    thread.work = work;
    thread.period = period_ns;
    create();
  }
  errno = saved;
  lock_release(&lock);
}

void background_thread_end(void) {
  lock_acquire(&lock);
  end(BACKGROUND_ABSENT);
  lock_release(&lock);
}

void background_thread_stop(void) {
  lock_acquire(&lock);
  end(BACKGROUND_STOPPED);
  if (thread.has_key) {
    pthread_key_delete(thread.key);
    thread.has_key = false;
  }
  lock_release(&lock);
}

bool background_thread_step_aside(void) {
  int saved = errno;
  bool is_in_the_way = background_thread_is_running() && is_in_this_process();
  errno = saved;
  if (is_in_the_way) {
    lock_acquire(&lock);
    is_in_the_way = end(BACKGROUND_ABSENT);
    if (!is_in_the_way) {
      lock_release(&lock);
    }
  }
  return is_in_the_way;
}

void background_thread_come_back(void) {
  int saved = errno;
  if (may_create()) {
    create();
  }
  errno = saved;
  lock_release(&lock);
}

void background_thread_note_sandbox(Sandbox found) {
  Sandbox known = load_relaxed(&sandbox);
  while (known < found && !__atomic_compare_exchange_n(&sandbox, &known, found, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

void background_thread_wake(void) {
  if (change(BACKGROUND_ASLEEP, BACKGROUND_WORKING)) {
    futex_wake(&background_state, 1);
  }
}
