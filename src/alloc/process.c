#include "alloc/process.h"

#include "alloc/alloc.h"
#include "alloc/heap.h"
#include "alloc/mappings.h"
#include "alloc/stats.h"
#include "alloc/threads.h"
#include "os/options.h"

#include <pthread.h>

static void each_heap(void (*visit)(Arena *, void *), void *context) {
  for (size_t id = SHARED_ARENAS_MAX + 1; id < heaps_end_id(); id++) {
    visit(arenas[id], context);
  }
}

void process_each_arena(void (*visit)(Arena *, void *), void *context) {
  each_heap(visit, context);
  FOR_EACH_SHARED_ARENA(arena) {
    visit(arena, context);
  }
}

static void hold(Arena *arena, void *unused) {
  (void)unused;
  lock_before_fork(&arena->lock);
}

static void let_go(Arena *arena, void *unused) {
  (void)unused;
  lock_after_fork(&arena->lock);
}

void process_lock_all(void) {
  threads_cache(); /* Attaching later could add an arena that is not locked. */
  lock_before_fork(&heaps_lock);
  each_heap(hold, NULL);
  lock_before_fork(&threads_lock);
  FOR_EACH_SHARED_ARENA(arena) {
    hold(arena, NULL);
  }
  lock_before_fork(&mappings_lock);
  lock_before_fork(&supply_lock);
}

void process_unlock_all(void) {
  lock_after_fork(&supply_lock);
  lock_after_fork(&mappings_lock);
  process_each_arena(let_go, NULL);
  lock_after_fork(&threads_lock);
  lock_after_fork(&heaps_lock);
}

/* glibc's fork takes its list of streams after the handlers have run. A thread can hold that list
   while it waits for one that is allocating, so the list must come before Croft's locks. */
extern void _IO_list_lock(void) __attribute__((weak, visibility("default")));
extern void _IO_list_unlock(void) __attribute__((weak, visibility("default")));
extern void _IO_list_resetlock(void) __attribute__((weak, visibility("default")));

static bool locked_for_fork; /* the heaps' lock */

static void before_fork(void) {
  if (os_single_threaded()) {
    return;
  }
  if (_IO_list_lock != NULL) {
    _IO_list_lock();
  }
  process_lock_all();
  locked_for_fork = true;
}

static void after_fork(void (*release_streams)(void)) {
  if (locked_for_fork) {
    locked_for_fork = false;
    process_unlock_all();
    if (release_streams != NULL) {
      release_streams();
    }
  }
}

static void in_parent(void) {
  after_fork(_IO_list_unlock);
}

static void in_child(void) {
  threads_after_fork();
  after_fork(_IO_list_resetlock);
}

void alloc_start(char **environment) {
  static bool started;
  if (started) {
    return;
  }
  started = true;
  options_load_from(environment);
  pthread_atfork(before_fork, in_parent, in_child);
  if (options.stats) {
    stats_keep_standard_error();
  }
}

__attribute__((destructor)) static void finish(void) {
  if (load_relaxed(&options.stats)) {
    stats_print_at_exit();
  }
}
