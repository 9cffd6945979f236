#include "gc/policy/policy.h"

#include "gc/policy/sizing.h"
#include "pages/space.h"

/* What any collection costs is worth this much allocation. */
#define SMALLEST_BUDGET (512 * KIB)

/* A huge page is resident whole, so a ceiling lies just below the end of one: by as much as threads
   may take before they notice it. */
#define OVERSHOOT (384 * KIB)

/* Tracing less than this is too quick for write tracking to improve on. */
#define WORTH_TRACKING (4 * MIB)

/* Allocation between minor collections: at least this, or a share of the old objects, whose pages
   each of them must look over. */
#define NURSERY (16 * MIB)
enum { NURSERY_DIVISOR = 8 };

enum {
  /* Space that the heap once needed is kept for up to this many times what it needs now, */
  HISTORY_FACTOR = 3,
  /* and shrinks by one part in this many for each MiB allocated, which stands in for time. */
  HISTORY_DECAY = 1024,
  /* Old garbage is looked for after the room has been filled this many times over. */
  FULL_INTERVAL = 16,
  /* An old finalizer waits for that, so with any it comes sooner, and at once after many more. */
  FINALIZING_FULL_INTERVAL = 2,
  PROMOTED_FINALIZERS = MANY_FINALIZERS / 4,
  /* Ordered finalizers in a chain this long keep most of it waiting. */
  LONG_CHAIN = 8,
  /* However full the heap's container, this share of the heap is allocated between collections. */
  THRASH_DIVISOR = 32,
  /* Minor collections rest for at most 2 to this power of full ones. */
  MAX_SETBACKS = 6,
};

void policy_start(Policy *policy) {
  policy->ceiling = SMALLEST_CEILING;
  policy->least = policy->budget = SMALLEST_BUDGET;
  policy->most = SIZE_MAX;
}

bool policy_is_pressed(Consumption since) {
  return since.used >= since.capacity &&
         since.allocated >= max_size(since.used / THRASH_DIVISOR, SMALLEST_BUDGET);
}

bool policy_is_due(const Policy *policy, size_t min_heap, Consumption since) {
  if (since.allocated >= policy->most || policy_is_pressed(since)) {
    return true;
  }
  if (since.finalizers >= MANY_FINALIZERS && since.allocated >= policy->bare_budget) {
    return since.used >= min_heap;
  }
  return since.allocated >= policy->least && since.used >= max_size(policy->ceiling, min_heap);
}

bool policy_wants_minors(const Policy *policy, const Tuning *tuning, const CycleReport *report) {
  if (tuning->minors_between_fulls == 0) {
    return false;
  }
  /* While most of what is allocated survives, a minor collection would only mark it twice. */
  bool growing = report->traced > policy->census.scanned + report->allocated / 2;
  return tuning->minors_always ||
         (report->traced >= WORTH_TRACKING && policy->rest == 0 && !growing);
}

static size_t live(const Census *census) {
  return census->scanned + census->plain;
}

/* What lives on only for finalizers is garbage. But where few of them can run at a time, as along a
   chain, most of it will be traced again and again like anything live. */
static size_t dying(const CycleReport *report) {
  bool brisk = report->queued >= report->finalizers / LONG_CHAIN;
  return min_size(report->finalizable, brisk ? SIZE_MAX : report->allocated);
}

static void set_budgets(Policy *policy, const Tuning *tuning, const CycleReport *report) {
  const Census *census = &report->census;
  policy->appetite =
      sizing_appetite(policy->appetite, report->allocated, report->running, report->cost);
  SizingInput input = {
      .work = 2 * excess_of(census->scanned, dying(report)) + census->plain / 4 + report->roots,
      .process = excess_of(live(census), dying(report)) + report->elsewhere,
      /* Most of what marking beside the program costs is in faults, which cannot be timed. */
      .appetite = tuning_is_concurrent(tuning) ? SIZE_MAX : policy->appetite,
      .divisor = tuning->divisor};
  size_t least = min_size(tuning->min_budget, PTRDIFF_MAX / 8);
  policy->bare_budget = max_size(input.work / tuning->divisor, least);
  size_t budget = max_size(sizing_room(input), max_size(least, SMALLEST_BUDGET));
  /* Gaps too small to use, what awaits finalizers, and the tables of weak references come out of
     the budget up to a point. More room would only make those larger. */
  size_t overhead = census->occupied - live(census) + dying(report) + report->entries * ENTRY_BYTES;
  budget -= min_size(overhead, budget / 4);
  size_t left = excess_of(tuning->max_heap, census->occupied);
  policy->budget = min_size(budget, max_size(left, census->occupied / THRASH_DIVISOR));
}

static void size_heap(Policy *policy, const Tuning *tuning, const CycleReport *report) {
  size_t occupied = report->census.occupied;
  set_budgets(policy, tuning, report);
  size_t wanted = max_size(SMALLEST_CEILING, occupied + report->request + policy->budget);
  size_t age = clamp_size((policy->since_full + report->allocated) / MIB, 1, HISTORY_DECAY / 4);
  size_t history = policy->ceiling - policy->ceiling / HISTORY_DECAY * age;
  history = min_size(history, HISTORY_FACTOR * wanted);
  /* A client that asks for two collections in a row expects its memory back by the second. */
  if (report->requested && report->allocated < policy->budget / 4) {
    history = min_size(history, policy->wanted);
  }
  policy->wanted = wanted;
  size_t ceiling = max_size(wanted, history);
  if (report->huge && policy->budget >= HUGE_PAGE) {
    size_t snapped = align_down(ceiling + HUGE_PAGE / 2, HUGE_PAGE) - OVERSHOOT;
    policy->budget -= min_size(excess_of(wanted, snapped), policy->budget / 2);
    ceiling = snapped;
  }
  policy->ceiling = min_size(max_size(ceiling, tuning->min_heap), tuning->max_heap);
  policy->room = max_size(policy->budget, excess_of(policy->ceiling, occupied));
}

static void after_full(Policy *policy, const Tuning *tuning, const CycleReport *report) {
  size_heap(policy, tuning, report);
  /* What is allocated during a cycle can go at its end. So an early start costs no more cycles
     unless marking ends early too, whereas a late one holds the program back. */
  size_t runway = report->meanwhile != 0 ? report->meanwhile / 2 * 3 : policy->room / 2;
  policy->runway = clamp_size(runway, policy->room / 4, policy->room / 8 * 7);
  if (policy->minors != 0 && policy->credit > 0) {
    policy->setbacks = 0;
  }
  policy->rest -= policy->rest != 0;
  policy->generational = report->armed;
  policy->full_cost = report->cost;
  policy->full_finalizers = report->finalizers;
  policy->minors = 0;
  policy->since_full = 0;
}

/* Without it, the room that it won back would have been a share of a full collection's work. */
static int64_t saving(const Policy *policy, const CycleReport *report) {
  double won =
      (double)policy->census.occupied + (double)report->allocated - (double)report->census.occupied;
  return (int64_t)((double)policy->full_cost * won / (double)policy->room) - (int64_t)report->cost;
}

static void after_minor(Policy *policy, const Tuning *tuning, const CycleReport *report) {
  int64_t full_cost = (int64_t)policy->full_cost;
  int64_t credit = policy->credit + saving(policy, report);
  policy->credit = credit < full_cost ? credit : full_cost;
  policy->minors++;
  policy->since_full += report->allocated;
  policy->generational = report->armed;
  if (policy->credit < -full_cost / 4 && !tuning->minors_always) {
    policy->setbacks += policy->setbacks < MAX_SETBACKS;
    policy->rest = 1U << policy->setbacks;
    policy->credit = 0;
    policy->generational = false;
  }
}

static void plan_next(Policy *policy, const Tuning *tuning) {
  size_t room = excess_of(policy->ceiling, policy->census.occupied);
  size_t interval = policy->finalizers != 0 ? FINALIZING_FULL_INTERVAL : FULL_INTERVAL;
  bool full_is_due = room < policy->room / 3 || policy->minors >= tuning->minors_between_fulls ||
                     policy->since_full / interval >= policy->room ||
                     policy->finalizers >= policy->full_finalizers + PROMOTED_FINALIZERS;
  policy->minor = policy->generational && !full_is_due;
  policy->least = policy->minors == 0 ? policy->budget : min_size(room, policy->budget);
  policy->least = max_size(policy->least, SMALLEST_BUDGET / 2);
  policy->most = SIZE_MAX;
  if (policy->minor) {
    policy->most = max_size(NURSERY, policy->census.occupied / NURSERY_DIVISOR);
  } else if (tuning_is_concurrent(tuning)) {
    policy->most = max_size(excess_of(room, policy->runway), SMALLEST_BUDGET);
  }
}

void policy_update(Policy *policy, const Tuning *tuning, const CycleReport *report) {
  (report->minor ? after_minor : after_full)(policy, tuning, report);
  store_relaxed(&policy->traced[report->minor], report->traced);
  policy->census = report->census;
  policy->finalizers = report->finalizers;
  plan_next(policy, tuning);
}

void policy_postpone(Policy *policy, size_t used) {
  policy->ceiling = max_size(policy->ceiling, used + max_size(policy->budget, used / 4));
  policy->most = policy->bare_budget = SIZE_MAX;
  policy->minor = false;
}
