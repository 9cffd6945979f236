#include "gc/cycle/cycle.h"

#include "gc/cycle/remembered.h"
#include "gc/cycle/stats.h"
#include "gc/heap/mutator.h"
#include "gc/heap/sweep.h"
#include "gc/heap/verify.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"
#include "os/options.h"

#include <unistd.h>

/* Marking this much takes several times as long as creating a thread and joining it. A helper that
   stays between collections pays for itself with half as much. */
#define WORK_PER_HELPER (2 * MIB)

/* For each this much that it allocates, the program may be held back for a quarter of a pause. */
#define PACE_BYTES (256 * KIB)

/* The shortest wait outlasts what a small refill has earned, so refills are paid for together. */
#define LEAST_PACED (PACE_BYTES / 2)

#define REMEASURE_NS (20 * NS_PER_MS)

/* What an explicit free may leave idle, if the heap's ceiling is lower. */
#define IDLE_ALLOWANCE (64 * MIB)

enum {
  /* Costs that fall on the program between pauses: the first write to an armed page, and a look at
     each weak link, which Guile takes after every collection. */
  FAULT_NS = 1800,
  LINK_NS = 10,
  /* About what scanning costs beside the program, where it is not timed. */
  GRANULE_NS = 4,
  /* A heap is not purged for less than this share of it, which it would soon need again. */
  SURPLUS_DIVISOR = 8,
  /* About what a link or a finalizer takes in its table. */
  ENTRY_BYTES = 32,
  /* The pause with this number finishes the collection, however long that takes. */
  LAST_PAUSE = 8,
  /* Where pauses are limited, a step sweeps at least so many blocks, and more until so much time
     has gone. Disarming makes some blocks a hundred times dearer than others. */
  SWEEP_STEP = 256,
  SWEEP_NS = 150 * 1000,
  /* Granules marked between looks at the clock, and the time between looks at a helper. */
  SLICE = 4096,
  WAIT_NS = 50 * 1000,
  /* Under gc_stress, one collection in this many is a full one. */
  STRESS_FULL_EVERY = 8,
};

static UNSCANNED struct {
  Policy policy;
  pid_t process;
  bool distrusted;    /* the marks cannot be built on */
  size_t stress;      /* allocations since the last pause */
  size_t traced[2];   /* by the last full collection and the last minor one; anyone may read them */
  size_t old_entries; /* links and finalizers that the last collection left */
  bool purging;
  size_t elsewhere;
  uint64_t measured;
  /* The collection under way. */
  CycleReport report;
  bool purge_all;
  bool restarted; /* it must not be left open to a second restart, and a third */
  unsigned pauses;
  uint64_t began;
  size_t scanned_before;     /* parallel_scanned, when it began */
  size_t scanned_at_restart; /* and when the last pause ended */
  size_t allocated_before;   /* heap.allocated, likewise */
  size_t paced;              /* allocation since then that has been paid for with waiting */
  Array freed;               /* of the states of objects freed since the last pause */
} cycle;

static Tuning tuning(void) {
  bool frequency_matters = settings.incremental || GC_full_freq != DEFAULT_FULL_FREQUENCY;
  return (Tuning){.divisor = GC_free_space_divisor,
                  .min_budget = settings.min_budget,
                  .min_heap = heap.promised,
                  .max_heap = settings.max_heap != 0 ? settings.max_heap : SIZE_MAX,
                  .minors_between_fulls = frequency_matters ? (size_t)GC_full_freq : SIZE_MAX,
                  .minors_always = options.gc_tracking == CHOICE_ON,
                  .frugal = GC_dont_expand != 0,
                  .short_pauses = settings_pause_target() != 0 && remembered_obstacle() == NULL};
}

void cycle_start(void) {
  policy_start(&cycle.policy);
  cycle.process = getpid();
  parallel_reset();
}

/* Memory that the client frees is not all reusable at once, so some of it still counts. */
static size_t net_allocated(void) {
  return max_size(heap.allocated - min_size(heap.allocated, heap.freed), heap.allocated / 8);
}

static size_t traced_so_far(void) {
  return (parallel_scanned() - cycle.scanned_before) * GRANULE;
}

static void log_mode(void) {
  const char *obstacle = remembered_obstacle();
  if (obstacle != NULL) {
    stats_mode("full collections", obstacle);
  } else if (settings_pause_target() != 0) {
    stats_mode("concurrent", remembered_source());
  } else if (cycle.policy.generational) {
    stats_mode("generational", remembered_source());
  } else {
    stats_mode("full collections", cycle.policy.setbacks != 0
                                       ? "minor collections did not pay"
                                       : "the heap is small, or still growing");
  }
}

/* Asking the kernel costs as much as a small collection, so the answer is kept for a while. */
static size_t resident_elsewhere(void) {
  if (cycle.began >= cycle.measured + REMEASURE_NS) {
    size_t resident = probe_resident_bytes();
    cycle.measured = cycle.began;
    cycle.elsewhere = resident - min_size(resident, heap_footprint());
  }
  return cycle.elsewhere;
}

/* Idle memory that the heap will not need before the next full collection. */
static size_t surplus(void) {
  size_t idle = pages_idle(&heap.pages) * PAGE;
  return min_size(idle, heap_used() + idle - min_size(heap_used() + idle, cycle.policy.resident));
}

static void purge_surplus(bool in_steps) {
  size_t before = surplus();
  heap_purge(pages_idle(&heap.pages) * PAGE - min_size(before, in_steps ? HUGE_PAGE : SIZE_MAX));
  cycle.purging = in_steps && surplus() != 0 && surplus() < before;
}

static void conclude(void) {
  CycleReport *report = &cycle.report;
  const Census *before = &cycle.policy.census;
  size_t live = report->census.scanned + report->census.plain;
  size_t held = before->scanned + before->plain + report->allocated;
  Tuning tuned = tuning();
  report->armed &= remembered_obstacle() == NULL;
  report->elsewhere = resident_elsewhere();
  report->huge = heap.pages.huge.on;
  policy_update(&cycle.policy, &tuned, report);
  heap_expect(cycle.policy.ceiling);
  if (!cycle.policy.generational) {
    remembered_rest();
  }
  if (cycle.purge_all) {
    heap_purge(0);
  } else if (!report->minor && surplus() > cycle.policy.resident / SURPLUS_DIVISOR) {
    purge_surplus(settings_pause_target() != 0 && !report->requested);
  }
  store_release(&heap.phase, PHASE_IDLE);
  CycleType kind = cycle.pauses > 1 ? CYCLE_CONCURRENT : report->minor ? CYCLE_MINOR : CYCLE_FULL;
  stats_cycle(kind, os_now() - cycle.began, live, held - min_size(held, live));
  log_mode();
  settings_event(GC_EVENT_RECLAIM_END);
  settings_event(GC_EVENT_END);
}

static void sweep(size_t blocks) {
  uint64_t start = os_now();
  bool finished = sweep_some(blocks, &cycle.report.census);
  while (!finished && os_now() - start < SWEEP_NS) {
    finished = sweep_some(SWEEP_STEP, &cycle.report.census);
  }
  cycle.report.cost += os_now() - start;
  if (finished) {
    conclude();
  }
}

void cycle_after_fork(void) {
  store_relaxed(&cycle.process, getpid());
  cycle.distrusted |= heap.phase == PHASE_MARKING;
  mutator_after_fork();
  parallel_after_fork();
  parallel_reset();
  remembered_after_fork();
}

void cycle_notice_fork(void) {
  if (unlikely(getpid() != load_relaxed(&cycle.process))) {
    heap_lock();
    if (getpid() != cycle.process) {
      cycle_after_fork();
    }
    heap_unlock();
  }
}

/* One step of marking beside the program. False if there was none to take. */
static bool mark_a_little(void) {
  if (remembered_follow_plan()) {
    return true;
  }
  bool any = marker_depth(parallel_leader()) != 0;
  marker_work(parallel_leader(), SLICE);
  return any;
}

/* Holds the program back until marking has caught up, but only briefly. Returns
   whether there is no more to do outside one. */
static bool keep_pace(size_t bytes, bool eager) {
  cycle_notice_fork();
  size_t allocated = heap.allocated - cycle.allocated_before + bytes;
  if (policy_marking_is_late(&cycle.policy, allocated)) {
    return true;
  }
  bool helped = parallel_is_delegated(0);
  size_t owed = policy_marking_owed(&cycle.policy, allocated, helped);
  size_t share =
      eager ? PACE_BYTES : min_size(allocated - min_size(allocated, cycle.paced), PACE_BYTES);
  if (helped && share < LEAST_PACED) {
    return false;
  }
  cycle.paced = allocated;
  uint64_t deadline =
      os_now() + max_size(settings_pause_target() / 4, NS_PER_MS) * share / PACE_BYTES;
  bool more = helped || mark_a_little();
  while (more && (eager || traced_so_far() < owed) && os_now() < deadline) {
    more = helped ? parallel_is_delegated(WAIT_NS) : mark_a_little();
  }
  return !more;
}

/* Links and finalizers are kept off the heap, but only a collection gives their memory back. */
static bool is_due(size_t bytes) {
  size_t entries = links_count() + finalizers_count();
  bytes += (entries - min_size(entries, cycle.old_entries)) * ENTRY_BYTES;
  return policy_is_due(&cycle.policy, heap.promised, heap_used() + bytes, net_allocated() + bytes);
}

bool cycle_advance(size_t bytes, bool eager) {
  if (heap.phase == PHASE_SWEEPING) {
    sweep(SWEEP_STEP + bytes / GRANULE);
    return false;
  }
  if (cycle.purging) {
    purge_surplus(true);
  }
  bool stressed = options.gc_stress != 0 && cycle.stress >= options.gc_stress;
  if (heap.phase == PHASE_MARKING) {
    return keep_pace(bytes, eager) || stressed;
  }
  return stressed || (!settings.explicit_only && is_due(bytes));
}

void cycle_count_allocation(void) {
  cycle.stress++;
}

unsigned cycle_helpers_wanted(Reason reason) {
  bool minor = reason == REASON_DUE && load_relaxed(&cycle.policy.minor);
  size_t work = load_relaxed(&cycle.traced[minor]);
  size_t wanted = work / (mutator_is_threaded() ? WORK_PER_HELPER / 2 : WORK_PER_HELPER);
  if (settings_pause_target() != 0 && heap_used() >= WORK_PER_HELPER) {
    wanted = max_size(wanted, 1);
  }
  return wanted != 0 ? (unsigned)min_size(wanted, parallel_marker_count() - 1) : 0;
}

void cycle_distrust_marks(void) {
  cycle.distrusted = true;
}

/* A marker may be about to overwrite the state with a mark, so the next pause stores it again. If
   that cannot be recorded, the worst is that the object lasts until another collection. */
void cycle_free_later(Cell cell) {
  store_relaxed(cell.state, STATE_WITHHELD);
  cell.home.block->young = true;
  uint8_t **state = array_push(&cycle.freed, sizeof *state);
  if (state != NULL) {
    *state = cell.state;
  }
}

static void repeat_frees(void) {
  while (cycle.freed.count != 0) {
    *((uint8_t **)cycle.freed.items)[--cycle.freed.count] = STATE_WITHHELD;
  }
  array_trim(&cycle.freed, 0);
}

void cycle_trim(void) {
  size_t allowance = max_size(IDLE_ALLOWANCE, cycle.policy.resident);
  if (pages_idle(&heap.pages) * PAGE > allowance) {
    heap_purge(allowance / 2);
  }
}

/* Drops a marking that cannot be finished. No cell has been freed on the strength of it. */
static void unmark_all(void) {
  parallel_reset();
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    block_unmark(home);
  }
}

static bool minor_is_next(Reason reason) {
  if (options.gc_stress != 0) {
    return reason == REASON_DUE && cycle.policy.generational && GC_gc_no % STRESS_FULL_EVERY != 0;
  }
  return reason == REASON_DUE && cycle.policy.minor;
}

/* Decides what the pause will do, and sets the marks up for it. */
static Rescan choose_marks(Reason reason, bool under_way) {
  size_t faults = 0;
  bool sound = remembered_harvest(&faults) && !cycle.distrusted;
  cycle.distrusted = false;
  if (under_way && sound && reason <= REASON_BEGIN) {
    return RESCAN_MARKED;
  }
  if (under_way) {
    unmark_all();
  }
  cycle.pauses = 0;
  cycle.paced = 0;
  cycle.scanned_before = parallel_scanned();
  cycle.allocated_before = heap.allocated;
  cycle.restarted = under_way;
  sound &= !finalizers_take_unfit();
  cycle.report = (CycleReport){.minor = !under_way && sound && minor_is_next(reason)};
  if (cycle.report.minor) {
    cycle.report.cost = faults * FAULT_NS + links_count() * LINK_NS;
    return RESCAN_SURVIVORS;
  }
  heap.colour ^= COLOUR_MASK;
  heap.epoch = heap.epoch % UINT8_MAX + 1;
  verify_forget_exemptions();
  return RESCAN_NONE;
}

/* Half of the target is for marking. Each pause that fails to finish is allowed a little more. */
static uint64_t deadline_for(const PauseRequest *request, uint64_t stopped) {
  uint64_t target = settings_pause_target();
  if (target == 0 || request->reason > REASON_BEGIN || remembered_obstacle() != NULL ||
      cycle.pauses >= LAST_PAUSE || cycle.restarted ||
      policy_marking_is_late(&cycle.policy, heap.allocated - cycle.allocated_before)) {
    return 0;
  }
  if (cycle.pauses == 1 &&
      (request->reason == REASON_BEGIN || (options.gc_stress != 0 && GC_gc_no % 2 == 0))) {
    return stopped;
  }
  return stopped + (target << cycle.pauses / 3) / 2;
}

typedef enum Progress { MARKING_FINISHED, MARKING_UNFINISHED, MARKING_GIVEN_UP } Progress;

static Progress mark(const PauseRequest *request, Rescan rescan, uint64_t stopped) {
  Limit limit = {deadline_for(request, stopped), request->stop};
  marker_survey();
  parallel_begin(limit);
  cycle.report.roots = roots_scan(request->mark, request->stack);
  finalizers_push_roots(cycle.report.minor);
  links_push_roots();
  remembered_push(rescan);
  if (parallel_finish()) {
    return MARKING_FINISHED;
  }
  if (limit.deadline == 0) {
    return MARKING_GIVEN_UP;
  }
  if (remembered_open() == NULL) {
    remembered_plan();
  }
  if (remembered_obstacle() == NULL) {
    return MARKING_UNFINISHED;
  }
  parallel_begin((Limit){0});
  parallel_finish();
  return MARKING_FINISHED;
}

static void settle_the_dead(Rescan rescan) {
  bool minor = cycle.report.minor;
  parallel_begin((Limit){0});
  if (options.gc_check && rescan != RESCAN_NONE) {
    verify_marks();
  }
  links_clear_short(minor);
  finalizers_find_ready(minor);
  links_clear_rest(minor);
  cycle.old_entries = links_count() + finalizers_count();
}

static void prepare_sweep(const PauseRequest *request, uint64_t stopped) {
  CycleReport *report = &cycle.report;
  Tuning tuned = tuning();
  size_t traced = traced_so_far();
  report->allocated = net_allocated();
  report->request = request->bytes;
  report->requested = request->reason == REASON_REQUESTED || request->reason == REASON_UNMAP;
  report->armed =
      (report->minor || policy_wants_minors(&cycle.policy, &tuned, traced, report->allocated)) &&
      remembered_open() == NULL;
  if (report->armed) {
    uint64_t target = report->requested ? 0 : settings_pause_target();
    remembered_arm_survivors(target != 0 ? max_size(stopped + target, os_now() + target / 8) : 0);
  }
  store_relaxed(&cycle.traced[report->minor], traced);
  cycle.purge_all =
      request->reason == REASON_UNMAP || (report->requested && settings.purge_eagerly);
  store_relaxed(&heap.allocated_before, heap.allocated_before + heap.allocated);
  store_relaxed(&heap.allocated, 0);
  store_relaxed(&heap.freed, 0);
  store_relaxed(&GC_gc_no, GC_gc_no + 1);
  parallel_reset();
  repeat_frees();
  sweep_begin((SweepOrders){.minor = report->minor,
                            .desperate = request->reason == REASON_EXHAUSTED,
                            .disarm = report->armed});
}

/* From just after the world stops until just before it starts. */
static Progress work_in_pause(const PauseRequest *request, uint64_t stopped) {
  bool under_way = heap.phase == PHASE_MARKING;
  mutator_empty_caches();
  heap.phase = PHASE_PAUSED;
  repeat_frees();
  if (options.gc_stress != 0) {
    verify_heap();
  }
  Rescan rescan = choose_marks(request->reason, under_way);
  cycle.pauses++;
  cycle.stress = 0;
  settings_event(GC_EVENT_MARK_START);
  Progress progress = mark(request, rescan, stopped);
  if (progress == MARKING_FINISHED) {
    settle_the_dead(rescan);
  }
  parallel_end();
  if (progress == MARKING_GIVEN_UP) {
    unmark_all();
    repeat_frees();
    cycle.distrusted = true;
    heap.phase = PHASE_IDLE;
    return progress;
  }
  settings_event(GC_EVENT_MARK_END);
  if (progress == MARKING_FINISHED) {
    prepare_sweep(request, stopped);
  }
  heap.phase = progress == MARKING_FINISHED ? PHASE_SWEEPING : PHASE_MARKING;
  return progress;
}

static Progress stop_and_work(const PauseRequest *request) {
  if (heap.phase == PHASE_IDLE) {
    cycle.began = os_now();
    settings_event(GC_EVENT_START);
  }
  if (settings.on_start != NULL) {
    settings.on_start();
  }
  links_review_toggles();
  parallel_recall();
  size_t scanned_beside = parallel_scanned() - cycle.scanned_at_restart;
  cycle.report.cost += scanned_beside * GRANULE_NS;
  uint64_t stopped = os_now();
  mutator_stop_all();
  Progress progress = work_in_pause(request, stopped);
  mutator_start_all();
  uint64_t paused = os_now() - stopped;
  stats_pause(paused);
  cycle.report.cost += paused;
  cycle.scanned_at_restart = parallel_scanned();
  return progress;
}

bool cycle_pause(const PauseRequest *request) {
  if (heap.phase == PHASE_SWEEPING) {
    sweep(SIZE_MAX);
  }
  bool possible = (request->stop == NULL || request->stop() == 0) && roots_prepare();
  Progress progress = possible ? stop_and_work(request) : MARKING_GIVEN_UP;
  if (progress == MARKING_UNFINISHED) {
    parallel_delegate(mark_a_little);
  } else if (progress == MARKING_FINISHED) {
    settings_event(GC_EVENT_RECLAIM_START);
    finalizers_announce();
    bool in_steps = settings_pause_target() != 0 && request->reason <= REASON_BEGIN;
    sweep(in_steps ? SWEEP_STEP : SIZE_MAX);
  } else if (request->reason == REASON_DUE) {
    policy_postpone(&cycle.policy, heap_used());
  }
  return progress != MARKING_GIVEN_UP;
}
