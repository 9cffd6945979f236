#include "preload/collect/waits.h"

#include "gc/base/settings.h"
#include "gc/heap/mutator.h"
#include "os/memory.h"
#include "preload/collect/collect.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* The C library runs these handlers on cancellation and on longjmp, and they need no unwinder. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int run);

/* The kernel's PID_MAX_LIMIT. */
enum { THREAD_IDS = 1 << 22 };

/* Few of its pages are ever touched. A child starts with it empty. */
typedef struct WaitTable {
  uint32_t pausing;         /* the leader */
  bool waiting[THREAD_IDS]; /* the thread with that id */
} WaitTable;

struct Wait {
  bool *waiting;
  Wait *outer; /* one that a signal handler has interrupted as it began or ended */
  struct _pthread_cleanup_buffer cleanup;
};

static WaitTable *table; /* set once */

/* This also keeps the thread's stack alive, if that is a block. */
static __thread Wait *volatile current;

bool waits_start(void) {
  table = os_map(sizeof *table);
  if (table == NULL) {
    return false;
  }
  os_advise_huge(table, sizeof *table, false);
  madvise(table, sizeof *table, MADV_WIPEONFORK);
  return true;
}

/* The leader may have missed this thread's wait, and then its signal must get through. */
static void await_end_of_pause(void) {
  while (unlikely(__atomic_load_n(&table->pausing, __ATOMIC_SEQ_CST))) {
    uint64_t mask = collect_mask_signals(SIG_UNBLOCK, SIGNAL_BIT(settings.suspend_signal));
    futex_wait(&table->pausing, true, 0);
    collect_mask_signals(SIG_SETMASK, mask);
  }
}

static void announce(bool *waiting, bool value) {
  __atomic_store_n(waiting, value, __ATOMIC_SEQ_CST);
  await_end_of_pause();
}

static void leave(void *context) {
  const Wait *wait = context;
  announce(wait->waiting, false);
  current = wait->outer;
}

static void begin(Wait *wait) {
  wait->outer = current;
  _pthread_cleanup_push(&wait->cleanup, leave, wait);
  current = wait;
  announce(wait->waiting, true);
}

static void end(Wait *wait) {
  _pthread_cleanup_pop(&wait->cleanup, true);
}

/* A thread inside the collector may be the leader, or one that the leader is waiting for. */
static bool can_sit_out(void) {
  return !os_single_threaded() && table != NULL && !load_relaxed(&collect_has_stopped) &&
         !collect_inside && !heap_is_locked() &&
         (mutator_self == NULL || !mutator_self->thread.deferring);
}

/* On both processors, a function ignores the arguments that it does not take. */
static long call(void *function, const long *arguments) {
  return ((long (*)(long, long, long, long, long, long, long))function)(
      arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5],
      arguments[6]);
}

NOINLINE long waits_call(void *function, const long arguments[WAIT_ARGUMENTS]) {
  if (!can_sit_out()) {
    return call(function, arguments);
  }
  __builtin_unwind_init(); /* saves the caller's registers in this frame */
  pid_t self = mutator_self != NULL ? mutator_self->thread.id : probe_thread_id();
  Wait wait = {.waiting = &table->waiting[self]};
  begin(&wait);
  long result = call(function, arguments);
  end(&wait);
  return result;
}

/* The handler may never return, so nothing of the wait is left in force. */
Wait *waits_interrupt(void) {
  Wait *wait = current;
  if (wait == NULL) {
    return NULL;
  }
  if (!load_relaxed(wait->waiting)) {
    await_end_of_pause();
    return NULL;
  }
  end(wait);
  return wait;
}

void waits_resume(Wait *wait) {
  if (wait != NULL) {
    begin(wait);
  }
}

void waits_sit_out_pause(void) {
  bool *waiting = &table->waiting[probe_thread_id()];
  bool before = load_relaxed(waiting);
  do {
    announce(waiting, true);
    __atomic_store_n(waiting, before, __ATOMIC_SEQ_CST);
  } while (__atomic_load_n(&table->pausing, __ATOMIC_SEQ_CST));
}

void waits_begin_pause(void) {
  __atomic_store_n(&table->pausing, true, __ATOMIC_SEQ_CST);
}

bool waits_include(pid_t thread) {
  return __atomic_load_n(&table->waiting[thread], __ATOMIC_SEQ_CST);
}

void waits_end_pause(void) {
  __atomic_store_n(&table->pausing, false, __ATOMIC_SEQ_CST);
  futex_wake(&table->pausing, INT_MAX);
}
