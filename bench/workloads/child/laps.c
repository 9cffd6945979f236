#include "workloads/child/laps.h"

#include "workloads/child/child.h"

#include <stdlib.h>

Laps laps_start(size_t most) {
  Laps laps = {.lengths = scratch(most, sizeof *laps.lengths)};
  laps.last_ended = nanoseconds();
  return laps;
}

void laps_end_one(Laps *laps) {
  uint64_t now = nanoseconds();
  laps->lengths[laps->count++] = now - laps->last_ended;
  laps->last_ended = now;
}

static int shorter_first(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left;
  uint64_t b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

static double seconds_at(const Laps *laps, size_t thousandths) {
  size_t rank = (laps->count - 1) * thousandths / 1000;
  return (double)laps->lengths[rank] / 1e9;
}

void laps_report(Laps *laps) {
  qsort(laps->lengths, laps->count, sizeof *laps->lengths, shorter_first);
  report_real("median_s", seconds_at(laps, 500));
  report_real("p99_s", seconds_at(laps, 990));
  report_real("p999_s", seconds_at(laps, 999));
  report_real("longest_s", seconds_at(laps, 1000));
}
