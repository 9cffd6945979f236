#include "preload/collect/standstill.h"

#include "gc/heap/mutator.h"
#include "os/proc.h"
#include "preload/collect/collect.h"
#include "preload/collect/handlers.h"
#include "preload/collect/queued.h"
#include "preload/collect/waits.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc uses this to change every thread's user, so it lets no thread block it. */
enum { UNBLOCKABLE_SIGNAL = 33 };

/* For a thread on a loaded machine to be given a processor. */
#define PATIENCE_NS (1000 * NS_PER_MS)

/* The leader of a pause. */
static struct {
  uint64_t own_mask;
  void (*libc_handler)(int, siginfo_t *, void *); /* set before this library's replaces it */
} pause_state;

/* A thread that blocks for a client of libgc has open calls. */
static void excuse_waiting_threads(bool excused) {
  for (Mutator *each = mutator_first(); each != NULL; each = mutator_next(each)) {
    if (each != mutator_self && each->open_calls == 0) {
      each->thread.blocking = excused && waits_include(each->thread.id);
    }
  }
}

/* The leader's own signal handlers could move a pointer too, so they are held off. */
static void on_event(GC_EventType event) {
  if (event == GC_EVENT_PRE_STOP_WORLD) {
    pause_state.own_mask = collect_mask_signals(SIG_SETMASK, UINT64_MAX);
    waits_begin_pause();
    excuse_waiting_threads(!os_single_threaded() && handlers_are_all_known());
  } else if (event == GC_EVENT_POST_START_WORLD) {
    excuse_waiting_threads(false);
    waits_end_pause();
    collect_mask_signals(SIG_SETMASK, pause_state.own_mask);
  }
}

void standstill_start(void) {
  GC_set_on_collection_event(on_event);
}

static void on_unblockable(int number, siginfo_t *details, void *context) {
  if (details->si_code == SI_QUEUE) {
    waits_sit_out_pause();
  } else {
    pause_state.libc_handler(number, details, context);
  }
}

/* glibc installs its handler along with the second thread. */
static bool share_unblockable_signal(void) {
  KernelAction action = handlers_kernel_action(UNBLOCKABLE_SIGNAL);
  if (action.handler == on_unblockable || (action.flags & SA_SIGINFO) == 0) {
    return action.handler == on_unblockable;
  }
  pause_state.libc_handler = action.handler;
  action.handler = on_unblockable;
  action.mask = UINT64_MAX;
  return syscall(SYS_rt_sigaction, UNBLOCKABLE_SIGNAL, &action, NULL, sizeof action.mask) == 0;
}

typedef struct ThreadStatus {
  char state;
  size_t threads;
  uint64_t pending, own_pending;
} ThreadStatus;

static void note_status(const char *line, void *context) {
  ThreadStatus *status = context;
  const char *value = NULL;
  if ((value = proc_value(line, "State")) != NULL) {
    status->state = value[0];
  } else if ((value = proc_value(line, "Threads")) != NULL) {
    status->threads = strtoul(value, NULL, 10);
  } else if ((value = proc_value(line, "SigPnd")) != NULL) {
    status->pending |= status->own_pending = strtoull(value, NULL, 16);
  } else if ((value = proc_value(line, "ShdPnd")) != NULL) {
    status->pending |= strtoull(value, NULL, 16);
  }
}

/* Of the calling thread if `thread` is zero. The state is zero if it cannot be read. */
static ThreadStatus status_of(pid_t thread) {
  char path[48];
  text_format(path, sizeof path, "/proc/self/task/%d/status", thread);
  ThreadStatus status = {0};
  proc_lines(thread != 0 ? path : "/proc/thread-self/status", note_status, &status);
  return status;
}

static bool is_registered(pid_t thread) {
  Mutator *each = mutator_first();
  while (each != NULL && (each->thread.id != thread || each->thread.gone)) {
    each = mutator_next(each);
  }
  return each != NULL;
}

typedef struct RollCall {
  size_t still;     /* threads that can no longer move a pointer */
  uint64_t pending; /* signals, of any thread */
} RollCall;

static void ask_to_stop(pid_t thread) {
  siginfo_t details = {.si_signo = UNBLOCKABLE_SIGNAL, .si_code = SI_QUEUE};
  if (share_unblockable_signal()) {
    syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, UNBLOCKABLE_SIGNAL, &details);
  }
}

/* A waiting thread that runs may be in the kernel, with a signal's value that is neither pending
   any more nor in memory yet. So its state is read after the signals. */
static void call_thread(int thread, void *context) {
  RollCall *roll = context;
  ThreadStatus status = status_of(thread);
  bool waits = waits_include(thread);
  roll->pending |= status.pending;
  if (status.state == 'Z' || (waits ? status_of(thread).state != 'R' : is_registered(thread))) {
    roll->still++;
  } else if (!waits && (status.own_pending & SIGNAL_BIT(UNBLOCKABLE_SIGNAL)) == 0) {
    ask_to_stop(thread);
  }
}

const char *standstill_complete(void) {
  for (uint64_t deadline = os_now() + PATIENCE_NS; os_now() < deadline; os_nap()) {
    ThreadStatus own = status_of(0);
    RollCall roll = {own.threads == 1, own.pending};
    if (own.threads != 1 && !proc_numbers("/proc/self/task", call_thread, &roll)) {
      return "/proc cannot be read";
    }
    if (roll.still == own.threads && status_of(0).threads == own.threads) {
      return (roll.pending & queued_signals()) != 0
                 ? "a signal is pending, which may carry a pointer"
                 : NULL;
    }
  }
  return "one of its threads cannot be stopped";
}
