#include "gc/cycle/fork.h"

#include "gc/cycle/cycle.h"
#include "gc/dirty/disarm.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"
#include "os/background_thread.h"

#include <unistd.h>

/* The one that the collector's state describes, or zero before it starts. Under the heap lock;
   anyone may read it. */
static pid_t process;

static __thread unsigned fork_depth;

/* Without handlers, a child could inherit the heap lock from that thread. */
static void allow_background(void) {
  if (options.background && !settings.no_fork_handlers) {
    background_thread_spare_signal(settings.suspend_signal);
    background_thread_reset();
  }
}

static void forget_other_threads(void) {
  ASSERT(heap_is_locked());
  store_relaxed(&process, getpid());
  cycle.distrusted |= heap.phase == PHASE_MARKING;
  mutator_after_fork();
  parallel_after_fork();
  parallel_reset();
  disarm_after_fork();
  allow_background();
}

void collector_before_fork(void) {
  if (fork_depth++ == 0) {
    heap_lock();
  }
}

void collector_after_fork(bool in_child) {
  if (fork_depth == 0 || --fork_depth != 0) {
    return;
  }
  if (in_child && process != 0) {
    forget_other_threads();
  }
  heap_unlock();
}

static void after_fork_in_parent(void) {
  collector_after_fork(false);
}

static void after_fork_in_child(void) {
  collector_after_fork(true);
}

void fork_start(void) {
  store_relaxed(&process, getpid());
  allow_background();
  if (!settings.no_fork_handlers) {
    pthread_atfork(collector_before_fork, after_fork_in_parent, after_fork_in_child);
  }
}

void fork_notice(void) {
  pid_t known = load_relaxed(&process);
  if (unlikely(known != 0 && known != getpid())) {
    heap_lock();
    if (process != getpid()) {
      forget_other_threads();
    }
    heap_unlock();
  }
}
