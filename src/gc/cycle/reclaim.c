#include "gc/cycle/reclaim.h"

#include "gc/cycle/stats.h"
#include "gc/dirty/disarm.h"
#include "gc/heap/idle.h"
#include "gc/heap/sweep.h"
#include "os/background_thread.h"

#define REMEASURE_NS (20 * NS_PER_MS)

/* Allocation between steps of a sweep. Refills are small and frequent just after a pause, and a
   step for each would run together into one long stall. */
#define SWEEP_SPACING (48 * KIB)

enum {
  /* Where pauses are limited, a step sweeps at least so many blocks, and more until so much time
     has gone. Disarming makes some blocks a hundred times dearer than others. */
  SWEEP_STEP = 256,
  SWEEP_NS = 150 * 1000,
};

static struct {
  bool told; /* that there are no short pauses */
  size_t elsewhere;
  size_t stepped_at; /* heap.allocated, at the last step of a sweep */
  uint64_t measured;
  uint64_t concluded; /* os_cpu_now, at the end of the last collection */
} reclaim;

static const char *describe_source(void) {
  static const char *const words[] = {[TRACKING_KERNEL] = "the kernel tracks writes",
                                      [TRACKING_PROTECTION] = "pages are protected",
                                      [TRACKING_MANUAL] = "the program reports its writes"};
  return words[dirty_source()];
}

static void log_mode(void) {
  /* The log must not promise short pauses that the kernel is yet to refuse. */
  const char *obstacle = settings_pause_target() != 0 ? dirty_open() : dirty_obstacle();
  if (obstacle != NULL && settings_pause_target() != 0 && !reclaim.told) {
    reclaim.told = true;
    message("short pauses were asked for, but cannot be had (%s); %s", obstacle, dirty_remedy());
  }
  if (obstacle != NULL) {
    stats_mode("full collections", obstacle);
  } else if (settings_pause_target() != 0) {
    stats_mode("concurrent", describe_source());
  } else if (cycle.policy.generational) {
    stats_mode("generational", describe_source());
  } else if (cycle_minors_obstacle() != NULL) {
    stats_mode("full collections", cycle_minors_obstacle());
  } else {
    stats_mode("full collections", cycle.policy.setbacks != 0
                                       ? "minor collections did not pay"
                                       : "the heap is small, or still growing");
  }
}

/* Asking the kernel costs as much as a small collection, so the answer is kept for a while. */
static size_t resident_elsewhere(void) {
  if (cycle.began >= reclaim.measured + REMEASURE_NS) {
    size_t resident = probe_resident_bytes();
    reclaim.measured = cycle.began;
    reclaim.elsewhere = resident - min_size(resident, heap_footprint());
  }
  return reclaim.elsewhere;
}

static void conclude(void) {
  CycleReport *report = &cycle.report;
  const Census *before = &cycle.policy.census;
  size_t live = report->census.scanned + report->census.plain;
  size_t held = before->scanned + before->plain + report->allocated;
  Tuning tuning = cycle_tuning();
  report->armed &= dirty_obstacle() == NULL;
  report->elsewhere = resident_elsewhere();
  uint64_t now = os_cpu_now();
  report->running = excess_of(now - reclaim.concluded, report->cost);
  reclaim.concluded = now;
  report->huge = run_length(heap.pages.advised[heap.pages.newest_advice]) != 0;
  policy_update(&cycle.policy, &tuning, report);
  idle_expect(cycle.policy.ceiling);
  if (!cycle.policy.generational) {
    disarm_all();
  }
  if (cycle.plan.purge_all) {
    idle_trim(0);
  } else if (cycle.plan.requested && options.retain == OPTION_AUTO) {
    idle_trim(excess_of(cycle.policy.ceiling, heap_used()));
  }
  reclaim_settle();
  store_release(&heap.phase, PHASE_IDLE);
  CycleType type = cycle.pauses > 1 ? CYCLE_CONCURRENT : report->minor ? CYCLE_MINOR : CYCLE_FULL;
  stats_cycle(type, os_now() - cycle.began, live, held - min_size(held, live));
  log_mode();
  dirty_retry();
  settings_event(GC_EVENT_RECLAIM_END);
  settings_event(GC_EVENT_END);
}

bool reclaim_step_is_earned(size_t bytes) {
  return heap.allocated + bytes >= reclaim.stepped_at + SWEEP_SPACING;
}

/* Pages are disarmed before any is freed, since its next use may be for a system call to fill. */
void reclaim_sweep(size_t bytes) {
  reclaim.stepped_at = heap.allocated;
  uint64_t start = os_now();
  while (disarm_step()) {
    if (os_now() - start >= SWEEP_NS + bytes / 2) {
      return;
    }
  }
  bool finished = sweep_some(SWEEP_STEP + bytes / GRANULE, &cycle.report.census);
  while (!finished && os_now() - start < SWEEP_NS) {
    finished = sweep_some(SWEEP_STEP, &cycle.report.census);
  }
  cycle.report.cost += os_now() - start;
  if (finished) {
    conclude();
  }
}

void reclaim_settle(void) {
  if (idle_settle()) {
    background_thread_notify();
  }
  heap_update_size();
}
