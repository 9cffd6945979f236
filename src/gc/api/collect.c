#include "gc/api/collect.h"

#include "gc/cycle/pause.h"
#include "gc/cycle/stats.h"
#include "gc/cycle/trigger.h"
#include "gc/heap/idle.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"
#include "gc/weak/finalizers.h"
#include "os/background_thread.h"
#include "os/segments.h"

#include <errno.h>
#include <unistd.h>

bool collector_started;
__thread bool collector_is_starting_helper;

/* The process whose client has asked for helpers that stay, or zero. Anyone, atomically. */
static pid_t helpers_stay_in;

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
    policy_start(&cycle.policy);
    parallel_reset();
    roots_start();
    mutator_start(stack);
    store_release(&collector_started, true);
  } else if (mutator_self != NULL && outermost) {
    mutator_self->thread.stack = stack;
  }
  heap_unlock();
  if (first) {
    fork_start();
    cell_sampling_start();
  }
  errno = saved;
}

/* A process with a second thread cannot, for one, enter a user namespace. */
static bool helpers_may_stay(void) {
  pid_t process = load_relaxed(&helpers_stay_in);
  return mutator_is_threaded() || settings.incremental || (process != 0 && process == getpid());
}

/* It never waits for the lock: a thread that holds that may be waiting for this one to end. */
static bool tend_idle_pages(bool is_last) {
  if (!heap_try_lock()) {
    return true;
  }
  bool more = idle_settle();
  if (is_last) {
    idle_trim(0);
  }
  heap_unlock();
  return more;
}

/* Without its cache, the thread allocates on the slow path, which sees the flag. */
static void start_helpers(unsigned wanted) {
  Mutator *active = mutator_active;
  mutator_active = NULL;
  collector_is_starting_helper = true;
  if (options.background && !heap_is_locked() && !segments_are_held()) {
    background_thread_start(tend_idle_pages, RETENTION_TICK_NS);
  }
  parallel_start_helpers(wanted, helpers_may_stay());
  collector_is_starting_helper = false;
  mutator_active = active;
}

/* Another thread may have collected while this one waited for the lock. */
static PauseOutcome pause_if_still_wanted(const PauseRequest *request) {
  if (GC_dont_gc != 0) {
    return PAUSE_GIVEN_UP;
  }
  bool wanted = request->reason == REASON_DUE
                    ? trigger_advance(request->bytes, false)
                    : request->reason != REASON_BEGIN || heap.phase != PHASE_MARKING;
  PauseRequest actual = *request;
  if (request->reason == REASON_DUE && trigger_is_pressed(request->bytes)) {
    actual.reason = REASON_EXHAUSTED;
  }
  PauseOutcome outcome = wanted ? pause_run(&actual) : PAUSE_UNFINISHED;
  if (outcome == PAUSE_GIVEN_UP && request->reason == REASON_DUE) {
    policy_postpone(&cycle.policy, heap_used());
  }
  return outcome;
}

typedef struct PauseAttempt {
  PauseRequest request;
  PauseOutcome outcome;
} PauseAttempt;

/* An allocation does not wait for the loader for ever: its thread may hold what that waits for. */
static void *attempt_from(StackMark mark, void *context) {
  PauseAttempt *attempt = context;
  PauseRequest *request = &attempt->request;
  request->mark = mark;
  fork_notice();
  start_helpers(trigger_helpers_wanted(request->reason));
  for (uint64_t deadline = os_now() + LOADER_PATIENCE_NS;; os_nap()) {
    heap_lock();
    attempt->outcome = pause_if_still_wanted(request);
    heap_unlock();
    if (attempt->outcome != PAUSE_LOCKED_OUT ||
        (request->reason == REASON_DUE && os_now() > deadline)) {
      break;
    }
  }
  helpers_dismiss();
  return NULL;
}

static NOINLINE bool collect_on_wiped_stack(Reason reason, size_t bytes, GC_stop_func stop) {
  collector_start();
  if (heap_is_locked() || collector_is_starting_helper || load_relaxed(&GC_dont_gc) != 0) {
    return false;
  }
  int saved = errno;
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  PauseAttempt attempt = {.request = {.reason = reason, .bytes = bytes, .stop = stop}};
  if (mutator_self == NULL) {
    attempt.request.stack = stack_of_this_thread();
  }
  stack_call_marked(attempt_from, &attempt);
  stack_wipe();
  pthread_setcancelstate(cancellation, NULL);
  finalizers_notify();
  errno = saved;
  return attempt.outcome == PAUSE_FINISHED || attempt.outcome == PAUSE_UNFINISHED;
}

/* The frames down to the stack's mark are scanned, and their padding is never written. It would
   hold whatever the client's last calls left there, often the very object that it has dropped. */
bool collect(Reason reason, size_t bytes, GC_stop_func stop) {
  stack_wipe();
  bool succeeded = collect_on_wiped_stack(reason, bytes, stop);
  __asm__ volatile("" ::: "memory"); /* a tail call would reuse this frame, which is not wiped */
  return succeeded;
}

bool collect_a_little(void) {
  collector_start();
  if (heap_is_locked() || collector_is_starting_helper || load_relaxed(&GC_dont_gc) != 0) {
    return false;
  }
  heap_lock();
  cache_report(mutator_cache());
  bool due = trigger_advance(0, true);
  heap_unlock();
  if (due) {
    collect(REASON_DUE, 0, settings.stop);
  }
  return load_relaxed(&heap.phase) != PHASE_IDLE;
}

int collector_register_thread(char *stack_base) {
  fork_notice();
  return mutator_register(stack_base);
}

void collector_keep_helpers(void) {
  fork_notice();
  store_relaxed(&helpers_stay_in, getpid());
  start_helpers(parallel_marker_count() - 1);
}

static __attribute__((destructor)) void at_exit(void) {
  if (load_acquire(&collector_started)) {
    if (GC_find_leak) {
      collect(REASON_REQUESTED, 0, NULL);
    }
    background_thread_stop();
    stats_summary();
  }
}
