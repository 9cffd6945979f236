#include "gc/cycle/pause.h"

#include "gc/cycle/concurrent.h"
#include "gc/cycle/reclaim.h"
#include "gc/cycle/remembered.h"
#include "gc/cycle/stats.h"
#include "gc/heap/mutator.h"
#include "gc/heap/sweep.h"
#include "gc/heap/verify.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"
#include "gc/policy/pacing.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"
#include "os/options.h"
#include "os/protection.h"

enum {
  /* Costs that fall on the program between pauses: the first write to an armed page, and a look at
     each weak link, which a client with weak tables takes after every collection. */
  FAULT_NS = 1800,
  LINK_NS = 10,
  /* Under gc_stress, one collection in this many is a full one. */
  STRESS_FULL_EVERY = 8,
};

typedef enum Progress { MARKING_FINISHED, MARKING_UNFINISHED, MARKING_GIVEN_UP } Progress;

static void keep_target(const void *word) {
  scan_word(parallel_leader(), word);
}

static void keep_contents(Cell object) {
  marker_push_contents(parallel_leader(), object);
}

static void finish_tracing(void) {
  parallel_finish();
}

static const Tracer tracer = {roots_keep, keep_target, keep_contents, finish_tracing};

/* Drops a marking that cannot be finished. No cell has been freed on the strength of it. */
static void unmark_all(void) {
  parallel_reset();
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    block_unmark(home);
  }
  cycle.abandoned = false;
}

static bool minor_is_next(Reason reason) {
  /* What a finalizer has released may be what a mark procedure reads, for a marked object. */
  bool released = finalizers_take_have_run() || cycle.policy.census.disclaimed;
  if (reason != REASON_DUE || cycle_minors_obstacle() != NULL ||
      (released && cycle.policy.census.procedural)) {
    return false;
  }
  return options.gc_stress != 0 ? cycle.policy.generational && GC_gc_no % STRESS_FULL_EVERY != 0
                                : cycle.policy.minor;
}

/* Decides what the pause will do, and sets the marks up for it. */
static Rescan choose_marks(Reason reason, bool under_way) {
  bool sound = remembered_is_intact() && !cycle.distrusted && !cycle.abandoned;
  cycle.distrusted = false;
  if (under_way && sound && reason <= REASON_BEGIN) {
    return RESCAN_MARKED;
  }
  if (under_way || cycle.abandoned) {
    unmark_all();
  }
  concurrent_reset();
  cycle.pauses = 0;
  cycle.scanned_before = parallel_scanned();
  cycle.allocated_before = heap.allocated;
  cycle.restarted = under_way;
  cycle.report = (CycleReport){.minor = minor_is_next(reason) && !under_way && sound};
  if (cycle.report.minor) {
    return RESCAN_SURVIVORS;
  }
  heap.colour ^= COLOUR_MASK;
  heap.epoch = heap.epoch % UINT8_MAX + 1;
  verify_forget_exemptions();
  return RESCAN_NONE;
}

/* The client's hooks may push pointers, store them and change marks. So nothing is traced, and no
   page is taken for unwritten, until the last has returned. */
static Rescan call_hooks(Rescan rescan) {
  settings_event(GC_EVENT_MARK_START);
  if (GC_push_other_roots != NULL) {
    GC_push_other_roots();
  }
  size_t faults = remembered_harvest();
  if (cycle.distrusted && rescan != RESCAN_NONE) {
    /* An old object has become young, and any page may point to it. */
    remembered_rest();
    cycle.report.minor = false;
    return RESCAN_MARKED;
  }
  if (rescan == RESCAN_SURVIVORS) {
    cycle.report.cost += faults * FAULT_NS + links_count() * LINK_NS;
  }
  return rescan;
}

static Progress mark(const PauseRequest *request, Rescan rescan, uint64_t stopped) {
  MarkLimit limit = {concurrent_deadline(request, stopped), request->stop};
  parallel_begin(limit);
  cycle.report.roots = roots_scan(request->mark, request->stack);
  finalizers_keep_data(&tracer, cycle.report.minor);
  links_push_roots(roots_keep);
  remembered_push(rescan);
  if (limit.deadline > stopped) {
    uint64_t now = os_now();
    limit.deadline = now + pacing_time_left(limit.deadline - stopped, now - stopped);
    parallel_begin(limit);
  }
  if (!parallel_finish()) {
    if (limit.deadline == 0) {
      return MARKING_GIVEN_UP;
    }
    if (concurrent_prepare()) {
      return MARKING_UNFINISHED;
    }
  }
  parallel_begin((MarkLimit){0});
  finalizers_keep_ready(&tracer);
  parallel_finish();
  return MARKING_FINISHED;
}

/* After a callback: traces from what it has pushed. False if that was nothing new. */
static bool trace_pushed(void) {
  size_t before = parallel_scanned();
  parallel_begin((MarkLimit){0});
  roots_scan_pushed();
  parallel_finish();
  return parallel_scanned() != before;
}

static void ask_client_for_more(void) {
  struct GC_ms_entry *token = (struct GC_ms_entry *)parallel_leader();
  for (bool more = true; more && settings.on_mark_stack_empty != NULL; more = trace_pushed()) {
    parallel_end();
    settings.on_mark_stack_empty(token, (void *)((char *)token + MIB));
  }
}

/* For gc_check: traces the whole marked heap again, without the help of write tracking. The roots
   have just been scanned in full. */
static void check_marks(void) {
  scan_set_checking(true);
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    if (kinds.all[home.block->kind].scanned) {
      marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
      parallel_relieve(parallel_leader());
    }
  }
  parallel_finish();
  scan_set_checking(false);
}

/* As in libgc, the client hears that marking has ended before finalization revives anything. */
static void end_marking(Rescan rescan) {
  ask_client_for_more();
  if (options.gc_check && rescan != RESCAN_NONE) {
    check_marks();
  }
  parallel_end();
  settings_event(GC_EVENT_MARK_END);
  trace_pushed();
  concurrent_repeat_frees();
  size_t reachable = cycle_traced();
  bool minor = cycle.report.minor;
  links_clear_short(minor);
  finalizers_find_ready(&tracer, minor);
  links_clear_rest(minor);
  cycle.report.finalizable = cycle_traced() - reachable;
  cycle.report.finalizers = finalizers_count();
  cycle.old_entries = links_count() + finalizers_count();
}

static void prepare_sweep(const PauseRequest *request, uint64_t stopped) {
  CycleReport *report = &cycle.report;
  Tuning tuning = cycle_tuning();
  size_t traced = cycle_traced();
  report->allocated = cycle_net_allocated();
  report->meanwhile = heap.allocated - cycle.allocated_before;
  report->traced = traced;
  report->request = request->bytes;
  report->requested = request->reason == REASON_REQUESTED || request->reason == REASON_UNMAP;
  report->armed =
      (report->minor || policy_wants_minors(&cycle.policy, &tuning, traced, report->allocated)) &&
      remembered_open() == NULL;
  if (report->armed) {
    uint64_t target = report->requested ? 0 : settings_pause_target();
    remembered_arm_survivors(target != 0 ? max_size(stopped + target, os_now() + target / 8) : 0);
  } else {
    remembered_begin_rest();
  }
  store_relaxed(&cycle.traced[report->minor], traced);
  cycle.purge_all =
      request->reason == REASON_UNMAP || (report->requested && settings.purge_eagerly);
  store_relaxed(&heap.allocated_before, heap.allocated_before + heap.allocated);
  store_relaxed(&heap.allocated, 0);
  store_relaxed(&heap.freed, 0);
  store_relaxed(&GC_gc_no, GC_gc_no + 1);
  parallel_reset();
  concurrent_repeat_frees();
  concurrent_reset();
  sweep_begin((SweepOptions){.minor = report->minor,
                             .exhaustive = request->reason == REASON_EXHAUSTED,
                             .tracked = report->armed || tuning.short_pauses,
                             .before_release = report->armed ? remembered_disarm : NULL});
}

/* From just after the world stops until just before it starts. */
static Progress work_in_pause(const PauseRequest *request, uint64_t stopped) {
  bool under_way = heap.phase == PHASE_MARKING;
  mutator_empty_caches();
  store_relaxed(&heap.phase, PHASE_PAUSED);
  concurrent_repeat_frees();
  if (options.gc_stress != 0) {
    verify_heap();
  }
  Rescan rescan = choose_marks(request->reason, under_way);
  cycle.pauses++;
  cycle.allocations = 0;
  scan_refresh();
  rescan = call_hooks(rescan);
  Progress progress = mark(request, rescan, stopped);
  if (progress == MARKING_FINISHED) {
    end_marking(rescan);
  }
  parallel_end();
  roots_refuse_pushes();
  if (progress == MARKING_FINISHED) {
    prepare_sweep(request, stopped);
  } else if (progress == MARKING_GIVEN_UP) {
    unmark_all();
    remembered_rest();
    concurrent_repeat_frees();
    cycle_distrust_marks();
  }
  static const Phase next[] = {[MARKING_FINISHED] = PHASE_SWEEPING,
                               [MARKING_UNFINISHED] = PHASE_MARKING,
                               [MARKING_GIVEN_UP] = PHASE_IDLE};
  store_release(&heap.phase, next[progress]);
  return progress;
}

static Progress stop_and_work(const PauseRequest *request) {
  protection_unblock();
  roots_accept_pushes(remembered_note_stack);
  if (heap.phase == PHASE_IDLE) {
    cycle.began = os_now();
    settings_event(GC_EVENT_START);
  }
  if (settings.on_start != NULL) {
    settings.on_start();
  }
  links_review_toggles();
  concurrent_suspend();
  uint64_t stopped = os_now();
  mutator_stop_all();
  Progress progress = work_in_pause(request, stopped);
  mutator_start_all();
  uint64_t paused = os_now() - stopped;
  stats_pause(paused);
  cycle.report.cost += paused;
  return progress;
}

bool pause_run(const PauseRequest *request) {
  ASSERT(locks_are_all_held() && heap_lock_depth == 1 && heap.phase != PHASE_PAUSED);
  if (heap.phase == PHASE_SWEEPING) {
    reclaim_sweep(SIZE_MAX);
  }
  bool possible = (request->stop == NULL || request->stop() == 0) && roots_prepare();
  Progress progress = possible ? stop_and_work(request) : MARKING_GIVEN_UP;
  if (progress == MARKING_UNFINISHED) {
    concurrent_resume();
  } else if (progress == MARKING_FINISHED) {
    settings_event(GC_EVENT_RECLAIM_START);
    finalizers_announce();
    bool in_steps = settings_pause_target() != 0 && request->reason <= REASON_BEGIN;
    reclaim_sweep(in_steps ? 0 : SIZE_MAX);
  } else if (request->reason == REASON_DUE) {
    policy_postpone(&cycle.policy, heap_used());
  }
  return progress != MARKING_GIVEN_UP;
}
