#include "gc/cycle/collect.h"

#include "gc/base/locks.h"
#include "gc/cycle/stats.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"
#include "gc/weak/finalizers.h"
#include "os/segments.h"

#include <errno.h>

bool collector_started;
static bool helpers_stay; /* anyone, atomically */
static __thread unsigned fork_depth;

void collector_before_fork(void) {
  if (fork_depth++ == 0) {
    gate_shut();
    heap_lock();
  }
}

void collector_after_fork(bool in_child) {
  if (fork_depth == 0 || --fork_depth != 0) {
    return;
  }
  if (in_child && collector_started) {
    helpers_stay = false;
    cycle_after_fork();
  }
  heap_unlock();
  gate_open(in_child);
}

static void after_fork_in_parent(void) {
  collector_after_fork(false);
}

static void after_fork_in_child(void) {
  collector_after_fork(true);
}

/* What comes before the lock may call malloc, and so come back here. */
void collector_start_slowly(void) {
  static __thread bool starting;
  int saved = errno;
  bool outermost = !starting;
  starting = true;
  if (outermost) {
    segments_start();
  }
  Span stack = outermost ? stack_of_this_thread() : (Span){0};
  heap_lock();
  bool first = !collector_started;
  if (first) {
    settings_load();
    classes_start(GC_all_interior_pointers != 0);
    heap_start();
    cycle_start();
    mutator_start(stack);
    store_release(&collector_started, true);
  } else if (mutator_self != NULL && outermost) {
    mutator_self->thread.stack = stack;
  }
  heap_unlock();
  if (first) {
    pthread_atfork(collector_before_fork, after_fork_in_parent, after_fork_in_child);
  }
  errno = saved;
}

typedef struct Attempt {
  PauseRequest request;
  bool succeeded;
} Attempt;

/* Another thread may have collected while this one waited. */
static void pause_if_still_wanted(void *context) {
  Attempt *attempt = context;
  const PauseRequest *request = &attempt->request;
  heap_lock();
  if (GC_dont_gc == 0) {
    bool wanted = request->reason == REASON_DUE
                      ? cycle_advance(request->bytes, false)
                      : request->reason != REASON_BEGIN || heap.phase != PHASE_MARKING;
    attempt->succeeded = !wanted || cycle_pause(request);
  }
  heap_unlock();
}

static void *attempt_from(StackMark mark, void *context) {
  Attempt *attempt = context;
  attempt->request.mark = mark;
  cycle_notice_fork();
  parallel_summon(cycle_helpers_wanted(attempt->request.reason));
  gate_pass(pause_if_still_wanted, attempt);
  parallel_dismiss(load_relaxed(&helpers_stay) || mutator_is_threaded() || settings.incremental);
  return NULL;
}

bool collect(Reason reason, size_t bytes, GC_stop_func stop) {
  collector_start();
  if (heap_lock_depth != 0 || load_relaxed(&GC_dont_gc) != 0) {
    return false;
  }
  int saved = errno;
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  Attempt attempt = {.request = {.reason = reason, .bytes = bytes, .stop = stop}};
  if (mutator_self == NULL) {
    attempt.request.stack = stack_of_this_thread();
  }
  stack_call_marked(attempt_from, &attempt);
  stack_wipe();
  pthread_setcancelstate(cancellation, NULL);
  finalizers_notify();
  errno = saved;
  return attempt.succeeded;
}

bool collect_a_little(void) {
  collector_start();
  if (heap_lock_depth != 0 || load_relaxed(&GC_dont_gc) != 0) {
    return false;
  }
  heap_lock();
  cache_report(mutator_cache());
  bool due = cycle_advance(0, true);
  heap_unlock();
  if (due) {
    collect(REASON_DUE, 0, settings.stop);
  }
  return load_relaxed(&heap.phase) != PHASE_IDLE;
}

int collector_register_thread(char *stack_base) {
  cycle_notice_fork();
  return mutator_register(stack_base);
}

void collector_keep_helpers(void) {
  cycle_notice_fork();
  store_relaxed(&helpers_stay, true);
  parallel_summon(parallel_marker_count() - 1);
}

static __attribute__((destructor)) void at_exit(void) {
  if (load_acquire(&collector_started)) {
    if (GC_find_leak) {
      collect(REASON_REQUESTED, 0, NULL);
    }
    stats_summary();
  }
}
