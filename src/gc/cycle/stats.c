#include "gc/cycle/stats.h"

#include "gc/base/published.h"
#include "gc/heap/heap.h"

GcTotals gc_totals;

static uint64_t longest_in_cycle;

static double milliseconds(uint64_t nanoseconds) {
  return (double)nanoseconds / NS_PER_MS;
}

void stats_pause(uint64_t nanoseconds) {
  gc_totals.pauses++;
  gc_totals.paused_ns += nanoseconds;
  gc_totals.longest_pause_ns = max_size(gc_totals.longest_pause_ns, nanoseconds);
  longest_in_cycle = max_size(longest_in_cycle, nanoseconds);
  store_relaxed(&gc_published.pauses, gc_totals.pauses);
  store_relaxed(&gc_published.pause_total, gc_totals.paused_ns);
  store_relaxed(&gc_published.pause_longest, gc_totals.longest_pause_ns);
  store_relaxed(&gc_published.pause_last, nanoseconds);
}

void stats_cycle(CycleType type, uint64_t nanoseconds, size_t live, size_t reclaimed) {
  static const char *const names[] = {
      [CYCLE_FULL] = "full", [CYCLE_MINOR] = "minor", [CYCLE_CONCURRENT] = "concurrent"};
  gc_totals.cycles[type]++;
  gc_totals.full_ns += type != CYCLE_MINOR ? nanoseconds : 0;
  gc_totals.reclaimed_before += gc_totals.reclaimed;
  gc_totals.reclaimed = reclaimed;
  store_relaxed(&gc_published.live_bytes, live);
  store_relaxed(&gc_published.collections, GC_gc_no);
  settings_log("gc %lu: %s, pause %.3f ms, live %zu KiB, heap %zu KiB", GC_gc_no, names[type],
               milliseconds(longest_in_cycle), live / KIB, heap.size / KIB);
  longest_in_cycle = 0;
}

void stats_mode(const char *mode, const char *why) {
  static const char *last_mode;
  static const char *last_why;
  if (mode != last_mode || why != last_why) {
    settings_log("gc mode: %s (%s)", mode, why);
  }
  last_mode = mode;
  last_why = why;
}

void stats_summary(void) {
  settings_log("gc summary: %zu full, %zu minor, %zu concurrent; %zu pauses, total %.3f ms, "
               "mean %.3f ms, longest %.3f ms; allocated %zu KiB, heap %zu KiB",
               gc_totals.cycles[CYCLE_FULL], gc_totals.cycles[CYCLE_MINOR],
               gc_totals.cycles[CYCLE_CONCURRENT], gc_totals.pauses,
               milliseconds(gc_totals.paused_ns),
               milliseconds(gc_totals.paused_ns / max_size(gc_totals.pauses, 1)),
               milliseconds(gc_totals.longest_pause_ns),
               (heap.allocated_before + heap.allocated) / KIB, heap.size / KIB);
}
