#include "gc/cycle/cycle.h"

#include "gc/dirty/source.h"
#include "gc/mark/parallel.h"
#include "os/options.h"

#include <limits.h>

UNSCANNED Cycle cycle;

/* On real programs they gain nothing in the mean, so they wait to be asked for. And a minor
   collection takes every old object for live, so it would show dead ones to the client's mark
   procedures, which may have nothing left to read. Only gc_tracking=on accepts that. */
const char *cycle_minors_obstacle(void) {
  bool insisted = options.gc_tracking == CHOICE_ON;
  if (!insisted && !settings.incremental) {
    return "minor collections have not been asked for";
  }
  /* Keeping the heap armed between cycles would only add stalls, unless that costs nothing. */
  if (!insisted && settings_pause_target() != 0 && dirty_source() != TRACKING_MANUAL) {
    return "short pauses come from concurrent cycles";
  }
  if (settings.on_mark_stack_empty != NULL || (!insisted && cycle.policy.census.procedural)) {
    return "the program takes part in marking";
  }
  return NULL;
}

Tuning cycle_tuning(void) {
  bool frequency_matters = settings.incremental || GC_full_freq != DEFAULT_FULL_FREQUENCY;
  size_t minors = frequency_matters ? (size_t)GC_full_freq : SIZE_MAX;
  return (Tuning){.divisor =
                      clamp_size(GC_free_space_divisor, 1, INT_MAX) * (GC_dont_expand ? 4 : 1),
                  .min_budget = settings.min_budget,
                  .min_heap = heap.promised,
                  .max_heap = min_size(heap_limit(), heap_capacity()),
                  .minors_between_fulls = cycle_minors_obstacle() == NULL ? minors : 0,
                  .minors_always = options.gc_tracking == CHOICE_ON,
                  .pause_target = settings_pause_target(),
                  .purge_eagerly = settings.purge_eagerly,
                  .can_track = dirty_obstacle() == NULL,
                  .stressed = options.gc_stress != 0};
}

/* Memory that the client frees is not all reusable at once, so some of it still counts. */
size_t cycle_net_allocated(void) {
  return max_size(heap.allocated - min_size(heap.allocated, heap.freed), heap.allocated / 8);
}

size_t cycle_traced(void) {
  return (parallel_scanned() - cycle.scanned_before) * GRANULE;
}
