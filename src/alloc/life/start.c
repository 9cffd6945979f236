#include "alloc/life/start.h"

#include "alloc/arena/give.h"
#include "alloc/observe/guard.h"
#include "alloc/observe/recording.h"
#include "alloc/observe/stats.h"
#include "alloc/observe/watch.h"
#include "alloc/policy/cache_room.h"
#include "alloc/purge/background.h"
#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"
#include "os/quota.h"
#include "pages/close.h"
#include "recorder/recorder.h"
#include "stack/unwind.h"

static void before_fork(void) {
  if (!os_single_threaded()) {
    registry_attach();
    registry_close_gate(GATE_FORKING);
  }
}

static void in_parent(void) {
  if (local.closed_gate) {
    gate_open();
  }
}

static void in_child(void) {
  registry_forget_other_threads();
  background_thread_reset();
  local.countdown = local_has_cache() ? INTERVAL_LEAST : 0;
  if (watch.is_on) {
    watch_restart();
  }
  if (local.closed_gate) {
    gate_open();
  }
}

static void start_watching(void) {
  if (options.guard) {
    guard_start();
  }
  watch_from_start(options.profile, guard.size != 0,
                   options.recorder != NULL ? recording_start(options.recorder) : NULL);
}

void alloc_start(char **environment) {
  static bool started;
  if (started) {
    return;
  }
  started = true;
  options_load_from(environment);
  pages_start();
  alloc_pages.unpin = reclaim_after_collapse;
  os_prepare_barrier();
  background_prepare(watch_attend);
  local.countdown = 0;
  pthread_atfork(before_fork, in_parent, in_child);
  if (options.profile || options.guard || options.recorder != NULL) {
    start_watching();
  }
  if (options.stats) {
    stats_keep_standard_error();
  }
}

void alloc_expect_unload(void) {
  registry_forgo_watching_deaths();
}

void alloc_stop(void) {
  background_thread_stop();
  registry_stop_watching_exits();
  quota_close();
}

void alloc_unload(void) {
  local = (Local){.cache = (Cache *)&no_cache, .has_ended = true};
  gate_enter();
  registry_destroy_all();
  give_whole_arena(&metadata_arena);
  reclaim_all(0);
  gate_leave();
  recorder_stop();
  pages_close(&alloc_pages);
  if (watch.samples != NULL) {
    samples_destroy(watch.samples);
  }
  unwind_close();
  stats_close_standard_error();
}

__attribute__((destructor)) static void finish(void) {
  if (load_relaxed(&options.stats)) {
    stats_print_at_exit();
  }
}
