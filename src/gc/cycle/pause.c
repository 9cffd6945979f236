#include "gc/cycle/pause.h"

#include "gc/cycle/concurrent.h"
#include "gc/cycle/reclaim.h"
#include "gc/cycle/rescan.h"
#include "gc/cycle/stats.h"
#include "gc/cycle/trace.h"
#include "gc/dirty/arm.h"
#include "gc/dirty/disarm.h"
#include "gc/heap/mutator.h"
#include "gc/heap/sweep.h"
#include "gc/heap/verify.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"
#include "os/options.h"
#include "os/protection.h"
#include "os/segments.h"

/* Costs that fall on the program between pauses: the first write to an armed page, and a look at
   each weak link, which a client with weak tables takes after every collection. */
enum { FAULT_NS = 1800, LINK_NS = 10 };

static void do_nothing(void *unused) {
  (void)unused;
}

static void call_start_hooks(void) {
  protection_unblock();
  roots_accept_pushes(dirty_note_stack);
  if (heap.phase == PHASE_IDLE) {
    cycle.began = os_now();
    settings_event(GC_EVENT_START);
  }
  if (settings.on_start != NULL) {
    settings.on_start();
  }
  links_review_toggles();
}

static void list_and_stop(void *outcome) {
  *(PauseOutcome *)outcome = roots_list_libraries() ? PAUSE_UNFINISHED : PAUSE_GIVEN_UP;
  world_stop();
}

/* The world stops even if marking cannot go ahead, because the client's hooks come in pairs. */
static PauseOutcome stop_world(void) {
  PauseOutcome outcome = PAUSE_LOCKED_OUT;
  settings_event(GC_EVENT_PRE_STOP_WORLD);
  if (!segments_try_hold(LOADER_PATIENCE_NS, list_and_stop, &outcome)) {
    world_stop();
  }
  mutator_announce(GC_EVENT_THREAD_SUSPENDED);
  settings_event(GC_EVENT_POST_STOP_WORLD);
  mutator_empty_caches();
  store_relaxed(&heap.phase, PHASE_PAUSED);
  concurrent_repeat_frees();
  if (options.gc_stress != 0) {
    verify_heap();
  }
  return outcome;
}

static void start_world(Phase phase) {
  roots_refuse_pushes();
  store_release(&heap.phase, phase);
  settings_event(GC_EVENT_PRE_START_WORLD);
  world_start();
  mutator_announce(GC_EVENT_THREAD_UNSUSPENDED);
  settings_event(GC_EVENT_POST_START_WORLD);
}

/* Drops a marking that cannot be finished. No cell has been freed on the strength of it. */
static void unmark_all(void) {
  parallel_reset();
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    block_unmark(home);
  }
  cycle.abandoned = false;
}

/* Goes on with the collection under way, or plans a new one and sets the marks up for it. */
static Rescan begin_or_resume(Reason reason, bool under_way) {
  bool sound = dirty_is_intact() && !cycle.distrusted && !cycle.abandoned;
  cycle.distrusted = false;
  if (under_way && sound && !reason_is_urgent(reason)) {
    return RESCAN_MARKED;
  }
  if (under_way || cycle.abandoned) {
    unmark_all();
  }
  /* What a finalizer has released may be what a mark procedure reads, for a marked object. */
  bool released = finalizers_take_have_run() || cycle.policy.census.disclaimed;
  sound &= !under_way && !(released && cycle.policy.census.procedural);
  Tuning tuning = cycle_tuning();
  cycle.plan = plan_collection(&cycle.policy, &tuning,
                               (Occasion){reason, GC_gc_no, helpers_count() + 1, sound, under_way});
  cycle.report = (CycleReport){0};
  cycle.pauses = 0;
  cycle.scanned_before = parallel_scanned();
  cycle.allocated_before = heap.allocated;
  concurrent_reset();
  if (cycle.plan.minor) {
    return RESCAN_SURVIVORS;
  }
  heap.colour ^= COLOUR_MASK;
  heap.epoch = heap.epoch % UINT8_MAX + 1;
  verify_forget_exemptions();
  return RESCAN_NONE;
}

/* The client's hooks may push pointers, store them and change marks. So nothing is traced, and no
   page is taken for unwritten, until the last has returned. */
static Rescan call_root_hooks(Rescan rescan) {
  cycle.pauses++;
  cycle.allocations = 0;
  scan_refresh();
  settings_event(GC_EVENT_MARK_START);
  if (GC_push_other_roots != NULL) {
    GC_push_other_roots();
  }
  size_t faults = dirty_harvest();
  if (cycle.distrusted && rescan != RESCAN_NONE) {
    /* An old object has become young, and any page may point to it. */
    disarm_all();
    cycle.plan.minor = false;
    return RESCAN_MARKED;
  }
  if (rescan == RESCAN_SURVIVORS) {
    cycle.report.cost += faults * FAULT_NS + links_count() * LINK_NS;
  }
  return rescan;
}

static void give_up(void) {
  unmark_all();
  disarm_all();
  concurrent_repeat_frees();
  cycle_distrust_marks();
}

static void prepare_sweep(size_t request, uint64_t stopped) {
  const Plan *plan = &cycle.plan;
  CycleReport *report = &cycle.report;
  Tuning tuning = cycle_tuning();
  report->minor = plan->minor;
  report->requested = plan->requested;
  report->request = request;
  report->allocated = cycle_net_allocated();
  report->meanwhile = heap.allocated - cycle.allocated_before;
  report->traced = cycle_traced();
  report->armed =
      (plan->minor || policy_wants_minors(&cycle.policy, &tuning, report)) && dirty_open() == NULL;
  if (report->armed) {
    uint64_t target = plan->pause_target;
    arm_survivors(target != 0 ? max_size(stopped + target, os_now() + target / 8) : 0);
  } else {
    disarm_begin();
  }
  store_relaxed(&heap.allocated_before, heap.allocated_before + heap.allocated);
  store_relaxed(&heap.allocated, 0);
  store_relaxed(&heap.freed, 0);
  store_relaxed(&GC_gc_no, GC_gc_no + 1);
  parallel_reset();
  concurrent_repeat_frees();
  concurrent_reset();
  sweep_begin((SweepOptions){.minor = plan->minor,
                             .exhaustive = plan->exhaustive,
                             .tracked = report->armed || tuning_is_concurrent(&tuning)});
}

static void begin_sweep(void) {
  if (cell_sampling_is_on()) {
    cell_sampling_sweep();
  }
  settings_event(GC_EVENT_RECLAIM_START);
  finalizers_announce();
  reclaim_sweep(cycle.plan.pause_target != 0 ? 0 : SIZE_MAX);
}

PauseOutcome pause_run(const PauseRequest *request) {
  ASSERT(heap_lock_depth == 1 && heap.phase != PHASE_PAUSED);
  if (heap.phase == PHASE_SWEEPING) {
    reclaim_sweep(SIZE_MAX);
  }
  if (!segments_try_hold(LOADER_PATIENCE_NS / 16, do_nothing, NULL)) {
    return PAUSE_LOCKED_OUT;
  }
  cycle.pausing = true;
  if (request->stop != NULL && request->stop() != 0) {
    cycle.pausing = false;
    return PAUSE_GIVEN_UP;
  }
  bool under_way = heap.phase == PHASE_MARKING;
  call_start_hooks();
  concurrent_suspend();
  uint64_t spent = os_cpu_now();
  uint64_t stopped = os_now();
  PauseOutcome outcome = stop_world();
  Rescan rescan = call_root_hooks(begin_or_resume(request->reason, under_way));
  if (outcome == PAUSE_UNFINISHED) {
    outcome = trace_from_roots(request, rescan, stopped);
  }
  if (outcome == PAUSE_FINISHED) {
    trace_weak_references(rescan);
    prepare_sweep(request->bytes, stopped);
    start_world(PHASE_SWEEPING);
  } else if (outcome == PAUSE_UNFINISHED) {
    start_world(PHASE_MARKING);
  } else {
    give_up();
    start_world(PHASE_IDLE);
  }
  stats_pause(os_now() - stopped);
  cycle.report.cost += os_cpu_now() - spent;
  cycle.pausing = false;
  if (outcome == PAUSE_FINISHED) {
    begin_sweep();
  } else if (outcome == PAUSE_UNFINISHED) {
    concurrent_resume();
  }
  return outcome;
}
