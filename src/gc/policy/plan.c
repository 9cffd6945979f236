#include "gc/policy/plan.h"

enum {
  /* About the most that one thread marks in a nanosecond. */
  BYTES_PER_NS = 8,
  /* Under gc_stress, one collection in this many is a full one. */
  STRESS_FULL_EVERY = 8,
};

static bool is_minor(const Policy *policy, const Tuning *tuning, Occasion occasion) {
  bool wanted = tuning->stressed ? policy->generational && occasion.number % STRESS_FULL_EVERY != 0
                                 : policy->minor;
  return wanted && occasion.reason == REASON_DUE && occasion.marks_sound &&
         tuning->minors_between_fulls != 0;
}

Plan plan_collection(const Policy *policy, const Tuning *tuning, Occasion occasion) {
  Reason reason = occasion.reason;
  Plan plan = {.minor = is_minor(policy, tuning, occasion),
               .pause_target = reason_is_urgent(reason) ? 0 : tuning->pause_target,
               .requested = reason == REASON_REQUESTED || reason == REASON_UNMAP,
               .exhaustive = reason == REASON_EXHAUSTED};
  plan.purge_all = reason == REASON_UNMAP || (plan.requested && tuning->purge_eagerly);
  /* A second restart, and a third, could keep it from ever ending. */
  plan.concurrent = plan.pause_target != 0 && tuning->can_track && !occasion.restarted;
  /* Marking that cannot end in the first pause is better all done beside the program. */
  bool hopeless = policy->traced[plan.minor] / BYTES_PER_NS / occasion.markers > plan.pause_target;
  plan.roots_first = plan.concurrent && (hopeless || reason == REASON_BEGIN ||
                                         (tuning->stressed && occasion.number % 2 == 0));
  return plan;
}
