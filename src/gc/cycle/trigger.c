#include "gc/cycle/trigger.h"

#include "gc/cycle/concurrent.h"
#include "gc/cycle/reclaim.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"
#include "os/options.h"

/* Marking this much takes several times as long as creating a thread and joining it. A helper that
   stays between collections pays for itself with half as much. */
#define WORK_PER_HELPER (2 * MIB)

enum {
  /* A thread's cache can hold thousands of small objects, so one that registers finalizers looks up
     after this many. */
  FINALIZERS_BETWEEN_LOOKS = 32,
};

/* Links and finalizers are kept off the heap, but only a collection gives their memory back. */
static Consumption consumption(size_t bytes) {
  bytes += excess_of(links_count() + finalizers_count(), cycle.old_entries) * ENTRY_BYTES;
  return (Consumption){heap_used() + bytes, cycle_net_allocated() + bytes, finalizers_young_count(),
                       heap_capacity()};
}

static bool is_due(size_t bytes) {
  return !settings.explicit_only && policy_is_due(&cycle.policy, heap.promised, consumption(bytes));
}

bool trigger_is_pressed(size_t bytes) {
  return !settings.explicit_only && GC_dont_gc == 0 && policy_is_pressed(consumption(bytes));
}

bool trigger_advance(size_t bytes, bool eager) {
  ASSERT(heap_lock_depth == 1);
  reclaim_settle();
  if (heap.phase == PHASE_SWEEPING) {
    if (heap_used() + bytes >= heap_capacity()) {
      reclaim_sweep(SIZE_MAX);
    } else if (eager || options.gc_stress != 0 || reclaim_step_is_earned(bytes)) {
      reclaim_sweep(bytes);
    }
    return trigger_is_pressed(bytes);
  }
  if (GC_dont_gc != 0) {
    return false;
  }
  bool stressed = options.gc_stress != 0 && cycle.allocations >= options.gc_stress;
  bool due = heap.phase == PHASE_MARKING
                 ? trigger_is_pressed(bytes) || concurrent_keep_pace(bytes, eager)
                 : is_due(bytes);
  return due || stressed;
}

void trigger_note_finalizer(void) {
  static __thread unsigned registered;
  if (++registered % FINALIZERS_BETWEEN_LOOKS != 0 || mutator_active == NULL) {
    return;
  }
  heap_lock();
  cache_report(mutator_cache());
  if (heap.phase == PHASE_IDLE && GC_dont_gc == 0 && is_due(0)) {
    cache_empty(mutator_cache());
  }
  heap_unlock();
}

unsigned trigger_helpers_wanted(Reason reason) {
  bool minor = reason == REASON_DUE && load_relaxed(&cycle.policy.minor);
  size_t work = load_relaxed(&cycle.policy.traced[minor]);
  size_t wanted = work / (mutator_is_threaded() ? WORK_PER_HELPER / 2 : WORK_PER_HELPER);
  if (settings_pause_target() != 0 && heap_used() >= WORK_PER_HELPER) {
    wanted = max_size(wanted, 1);
  }
  return wanted != 0 ? (unsigned)min_size(wanted, parallel_marker_count() - 1) : 0;
}
