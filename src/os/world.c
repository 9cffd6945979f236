#include "os/world.h"

#include "os/lock.h"
#include "os/message.h"
#include "os/protection.h"
#include "os/segments.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a thread may take to stop before it is asked again, at first and at the most. The wait
   doubles, so that a slow thread is not flooded. */
#define FIRST_RETRY_NS ((uint64_t)16 * 1000 * 1000)
#define LAST_RETRY_NS (32 * FIRST_RETRY_NS)

/* A running thread answers in a few microseconds, which is less than a sleep costs. */
enum { SPINS = 200 };

static struct {
  WorldThread *threads; /* the lock's holder */
  int signal;           /* set once */
  uint32_t stop;        /* the lock's holder: goes up at each stop and each start */
  uint32_t awaited;     /* anyone, atomically: threads that have yet to answer */
} world;

static __thread WorldThread *this_thread;

static void count_answer(void) {
  if (__atomic_sub_fetch(&world.awaited, 1, __ATOMIC_ACQ_REL) == 0) {
    futex_wake(&world.awaited, 1);
  }
}

void world_wait_while_held(WorldThread *thread) {
  while (load_acquire(&thread->held)) {
    futex_wait(&thread->held, true, 0);
  }
}

static void obey(WorldThread *self, void *machine_context) {
  uint32_t stop = load_acquire(&self->asked);
  if (stop == self->answered) {
    return; /* the signal was sent twice, or by somebody else */
  }
  if (load_relaxed(&self->deferring)) {
    store_relaxed(&self->overdue, true);
    return;
  }
  protection_amend_mask(&((ucontext_t *)machine_context)->uc_sigmask);
  self->mark = stack_mark_in_handler(machine_context);
  self->thread_pointer = segments_thread_pointer();
  store_release(&self->answered, stop);
  count_answer();
  while (load_acquire(&world.stop) == stop) {
    futex_wait(&world.stop, stop, 0);
  }
  world_wait_while_held(self);
}

static void on_signal(int signal, siginfo_t *details, void *machine_context) {
  (void)signal, (void)details;
  int saved = errno;
  if (this_thread != NULL) {
    obey(this_thread, machine_context);
  }
  errno = saved;
}

bool world_install(int signal) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  /* Unlike sigfillset, this also holds off the signal that cancels a thread. */
  memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  world.signal = signal;
  return sigaction(signal, &action, NULL) == 0;
}

/* False if the thread no longer exists. */
static bool send(const WorldThread *thread, int signal) {
  int saved = errno;
  long result = 0;
  while ((result = syscall(SYS_tgkill, getpid(), thread->id, signal)) != 0 && errno == EAGAIN) {
    sched_yield();
  }
  errno = saved;
  return result == 0;
}

void world_stop_overdue(WorldThread *self) {
  store_relaxed(&self->overdue, false);
  send(self, world.signal);
}

void world_add_self(WorldThread *thread) {
  thread->id = probe_thread_id();
  thread->thread_pointer = segments_thread_pointer();
  thread->previous = NULL;
  thread->next = world.threads;
  if (thread->next != NULL) {
    thread->next->previous = thread;
  }
  world.threads = this_thread = thread;
  /* The mask is inherited, even from the program that started this one. */
  sigset_t suspend;
  sigemptyset(&suspend);
  sigaddset(&suspend, world.signal);
  pthread_sigmask(SIG_UNBLOCK, &suspend, NULL);
  protection_unblock();
}

void world_remove(WorldThread *thread) {
  *(thread->previous != NULL ? &thread->previous->next : &world.threads) = thread->next;
  if (thread->next != NULL) {
    thread->next->previous = thread->previous;
  }
  if (thread == this_thread) {
    this_thread = NULL;
  }
}

WorldThread *world_threads(void) {
  return world.threads;
}

static void give_up_on(WorldThread *thread) {
  thread->gone = true;
  thread->answered = thread->asked;
  count_answer();
}

static void let_leave(const WorldThread *thread) {
  if (load_relaxed(&thread->leaving)) {
    for (uint64_t end = os_now() + FIRST_RETRY_NS;
         load_relaxed(&thread->leaving) && os_now() < end;) {
      os_nap();
    }
  }
}

static void ask(WorldThread *thread) {
  let_leave(thread);
  __atomic_add_fetch(&world.awaited, 1, __ATOMIC_ACQ_REL);
  store_release(&thread->asked, world.stop);
  if (!send(thread, world.signal)) {
    give_up_on(thread);
  }
}

static void complain_if_masked(const WorldThread *thread) {
  char text[32];
  if (probe_thread_status(thread->id, "SigBlk", text, sizeof text) &&
      (strtoull(text, NULL, 16) >> (world.signal - 1) & 1) != 0 &&
      load_acquire(&thread->answered) != thread->asked) {
    probe_thread_status(thread->id, "Name", text, sizeof text);
    message("waiting for thread %d (%s), which blocks signal %d; it must leave that signal "
            "unblocked to be stopped",
            thread->id, text, world.signal);
  }
}

static void ask_again(WorldThread *thread, bool complain) {
  char state[32];
  bool ended = probe_thread_status(thread->id, "State", state, sizeof state) && state[0] == 'Z';
  if (ended || !send(thread, world.signal)) {
    if (load_acquire(&thread->answered) != thread->asked) {
      give_up_on(thread);
    }
  } else if (complain) {
    complain_if_masked(thread);
  }
}

static void await_answers(void) {
  for (int i = 0; i < SPINS && load_acquire(&world.awaited) != 0; i++) {
    os_spin_pause();
  }
  uint64_t since = os_now();
  uint64_t patience = FIRST_RETRY_NS;
  bool complained = false;
  for (uint32_t awaited; (awaited = load_acquire(&world.awaited)) != 0;) {
    futex_wait(&world.awaited, awaited, patience);
    if (os_now() - since < patience) {
      continue;
    }
    for (WorldThread *thread = world.threads; thread != NULL; thread = thread->next) {
      if (load_acquire(&thread->answered) != thread->asked) {
        ask_again(thread, patience == LAST_RETRY_NS && !complained);
      }
    }
    complained = patience == LAST_RETRY_NS;
    patience = min_size(2 * patience, LAST_RETRY_NS);
    since = os_now();
  }
}

static bool is_running(const WorldThread *thread) {
  return !thread->blocking && !thread->gone && !thread->held;
}

void world_stop(void) {
  store_release(&world.stop, world.stop + 1);
  for (WorldThread *thread = world.threads; thread != NULL; thread = thread->next) {
    if (thread != this_thread && is_running(thread)) {
      ask(thread);
    }
  }
  await_answers();
}

void world_start(void) {
  store_release(&world.stop, world.stop + 1);
  if (!os_single_threaded()) {
    futex_wake(&world.stop, INT_MAX);
  }
}

void world_hold(WorldThread *thread) {
  if (!is_running(thread)) {
    store_release(&thread->held, true);
    return;
  }
  store_release(&world.stop, world.stop + 1);
  ask(thread);
  await_answers();
  /* Only now: it may have been leaving the previous stop, and would have stayed there. */
  store_release(&thread->held, true);
  world_start();
}

void world_release(WorldThread *thread) {
  store_release(&thread->held, false);
  futex_wake(&thread->held, 1);
}

void world_after_fork(WorldThread *survivor) {
  world.threads = survivor;
  world.awaited = 0;
  if (survivor != NULL) {
    survivor->next = survivor->previous = NULL;
    survivor->id = getpid();
  }
}
