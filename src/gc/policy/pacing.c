#include "gc/policy/pacing.h"

/* The pause with this number finishes the collection, however long that takes. */
enum { LAST_PAUSE = 8 };

/* Allocation during which marking should finish. */
static size_t runway(const Policy *policy) {
  return max_size(policy->room / 2, SMALLEST_CEILING / 2);
}

size_t pacing_owed(const Policy *policy, size_t allocated, bool helped) {
  size_t work = max_size(policy->census.scanned + policy->room, SMALLEST_CEILING);
  size_t start = helped ? runway(policy) / 2 : 0;
  double pace = (double)work / (double)(runway(policy) - start);
  return (size_t)(pace * (double)(allocated - min_size(allocated, start)));
}

bool pacing_is_late(const Policy *policy, size_t allocated) {
  return allocated / 3 >= runway(policy);
}

/* Half of the target is for marking. Each pause that fails to finish is allowed a little more. */
uint64_t pacing_marking_time(uint64_t pause_target, unsigned pause) {
  return pause < LAST_PAUSE ? ((pause_target << pause / 3) + 1) / 2 : 0;
}
