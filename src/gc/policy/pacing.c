#include "gc/policy/pacing.h"

enum {
  /* The pause with this number finishes the collection, however long that takes. */
  LAST_PAUSE = 8,
  /* The first share of the runway is for arming pages, which scans nothing. */
  HEAD_START_DIVISOR = 8,
  /* Passes that each gain a little could go on for long. */
  LAST_PASS = 16,
};

/* Allocation during which marking should finish. */
static size_t runway(const Policy *policy) {
  return max_size(policy->runway, SMALLEST_CEILING / 2);
}

/* An even pace from the start slows the program least at any one time. */
size_t pacing_owed(const Policy *policy, size_t allocated) {
  if (allocated >= runway(policy)) {
    return SIZE_MAX;
  }
  size_t work = max_size(max_size(policy->census.scanned, policy->traced[false]), SMALLEST_CEILING);
  size_t start = runway(policy) / HEAD_START_DIVISOR;
  double pace = (double)work / (double)(runway(policy) - start);
  return (size_t)(pace * (double)(allocated - min_size(allocated, start)));
}

bool pacing_is_late(const Policy *policy, size_t allocated) {
  return allocated >= runway(policy) + max_size(policy->room, SMALLEST_CEILING);
}

/* Half of the target is for marking. Each pause that fails to finish is allowed a little more. */
uint64_t pacing_marking_time(uint64_t pause_target, unsigned pause) {
  return pause < LAST_PAUSE ? ((pause_target << pause / 3) + 1) / 2 : 0;
}

/* The pause would have about as much to scan as the next pass. That is less than this one had,
   until the program writes as fast as pages are scanned. */
bool pacing_next_pass(PrecleanPass *pass, uint64_t pause_target) {
  bool gaining = pass->number < 2 || pass->scanning < pass->before;
  bool worthwhile = pass->scanning > pause_target / 4 && gaining && pass->number < LAST_PASS;
  if (worthwhile) {
    *pass = (PrecleanPass){.number = pass->number + 1, .before = pass->scanning};
  }
  return worthwhile;
}

/* If the roots have used the time up, to leave without marking would only bring another pause. */
uint64_t pacing_time_left(uint64_t marking_time, uint64_t spent) {
  return max_size(marking_time - min_size(marking_time, spent), max_size(marking_time, spent) / 2);
}
