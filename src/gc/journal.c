#include "gc/journal.h"

#include "gc/heap.h"

Totals totals;

static uint64_t longest_in_cycle;

static double milliseconds(uint64_t nanoseconds) {
  return (double)nanoseconds / NS_PER_MS;
}

void journal_pause(uint64_t nanoseconds) {
  totals.pauses++;
  totals.paused_ns += nanoseconds;
  totals.longest_pause_ns = max_size(totals.longest_pause_ns, nanoseconds);
  longest_in_cycle = max_size(longest_in_cycle, nanoseconds);
}

void journal_cycle(CycleKind kind, uint64_t nanoseconds, size_t live, size_t reclaimed) {
  static const char *const names[] = {
      [CYCLE_FULL] = "full", [CYCLE_MINOR] = "minor", [CYCLE_CONCURRENT] = "concurrent"};
  totals.cycles[kind]++;
  totals.full_ns += kind != CYCLE_MINOR ? nanoseconds : 0;
  totals.reclaimed_before += totals.reclaimed;
  totals.reclaimed = reclaimed;
  settings_log("gc %lu: %s, pause %.3f ms, live %zu KiB, heap %zu KiB", GC_gc_no, names[kind],
               milliseconds(longest_in_cycle), live / KIB, heap.size / KIB);
  longest_in_cycle = 0;
}

void journal_mode(const char *mode, const char *why) {
  static const char *last_mode;
  static const char *last_why;
  if (mode != last_mode || why != last_why) {
    settings_log("gc mode: %s (%s)", mode, why);
  }
  last_mode = mode;
  last_why = why;
}

void journal_summary(void) {
  settings_log("gc summary: %zu full, %zu minor, %zu concurrent; %zu pauses, total %.3f ms, "
               "mean %.3f ms, longest %.3f ms; allocated %zu KiB, heap %zu KiB",
               totals.cycles[CYCLE_FULL], totals.cycles[CYCLE_MINOR],
               totals.cycles[CYCLE_CONCURRENT], totals.pauses, milliseconds(totals.paused_ns),
               milliseconds(totals.paused_ns / max_size(totals.pauses, 1)),
               milliseconds(totals.longest_pause_ns),
               (heap.allocated_before + heap.allocated) / KIB, heap.size / KIB);
}
