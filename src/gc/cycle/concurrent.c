#include "gc/cycle/concurrent.h"

#include "gc/cycle/fork.h"
#include "gc/cycle/preclean.h"
#include "gc/dirty/arm.h"
#include "gc/dirty/disarm.h"
#include "gc/heap/cache.h"
#include "gc/heap/metadata.h"
#include "gc/mark/parallel.h"
#include "gc/policy/pacing.h"

/* For each this much that it allocates, the program may be held back for a quarter of a pause. */
#define PACE_BYTES (256 * KIB)

/* The shortest wait outlasts what a small refill has earned, so refills are paid for together. */
#define LEAST_PACED (PACE_BYTES / 2)

/* While collection is disabled no pause comes to release what is freed. Past this much of it, the
   marking is dropped instead. */
#define MOST_WITHHELD_WHILE_DISABLED MIB

enum {
  /* About what scanning costs beside the program, where it is not timed. */
  GRANULE_NS = 4,
  /* Granules marked between looks at the clock, and the time between looks at a helper. */
  SLICE = 4096,
  WAIT_NS = 50 * 1000,
  /* Entries that a later pass pushes before they are scanned. Each batch costs a look for pins. */
  BATCH = 1024,
  /* Marking could not keep up with less than this for each PACE_BYTES, however short the target. */
  SHORTEST_HOLD_NS = 700 * 1000,
};

static UNSCANNED struct {
  size_t scanned_at_resume; /* parallel_scanned, when the last pause ended */
  size_t paced;             /* allocation in this collection that has been paid for with waiting */
  Array freed;              /* of the addresses of objects freed in this collection */
  size_t repeated;          /* of those, how many no marker can touch any more */
  size_t freed_while_disabled;
  /* Between pauses, the marker's alone. */
  bool precleans;
  size_t batch; /* it is arming pages until its stack is this deep, or zero if it is scanning */
  PrecleanPass pass;
} concurrent;

void concurrent_reset(void) {
  concurrent.paced = concurrent.freed_while_disabled = 0;
  concurrent.freed.count = concurrent.repeated = 0;
  metadata_trim(&concurrent.freed, 0);
}

static size_t allocated_in_cycle(void) {
  return heap.allocated - cycle.allocated_before;
}

uint64_t concurrent_deadline(uint64_t stopped) {
  uint64_t time = pacing_marking_time(cycle.plan.pause_target, cycle.pauses);
  if (!cycle.plan.concurrent || time == 0 || dirty_obstacle() != NULL ||
      pacing_is_late(&cycle.policy, allocated_in_cycle())) {
    return 0;
  }
  return cycle.pauses == 1 && cycle.plan.roots_first ? stopped : stopped + time;
}

bool concurrent_prepare(void) {
  ASSERT(heap.phase == PHASE_PAUSED);
  concurrent.precleans = dirty_open() == NULL && arm_for_concurrent();
  concurrent.batch = cycle.pauses == 1 && concurrent.precleans ? SIZE_MAX : 0;
  concurrent.pass = (PrecleanPass){0};
  preclean_begin();
  return dirty_obstacle() == NULL;
}

/* False when the batch has ended. */
static bool arm_a_little(void) {
  bool stepped = marker_depth(parallel_leader()) < concurrent.batch && preclean_step();
  if (!stepped) {
    arm_end_batch(preclean_has_ended());
    concurrent.batch = 0;
  }
  return stepped;
}

/* One step of marking. False if it is time for a pause. A page that is scanned before it is armed
   must be scanned twice, so the first batch is a whole pass. No page is armed while another thread
   is scanning. */
static bool mark_a_little(void) {
  Marker *marker = parallel_leader();
  if (concurrent.batch != 0 && arm_a_little()) {
    return true;
  }
  if (marker_has_work(marker) || parallel_unshare()) {
    uint64_t start = os_now();
    marker_work(marker, SLICE);
    parallel_share();
    concurrent.pass.scanning += os_now() - start;
    return true;
  }
  if (concurrent.precleans && preclean_has_ended()) {
    concurrent.precleans = pacing_next_pass(&concurrent.pass, cycle.plan.pause_target);
    preclean_begin();
  }
  concurrent.batch = concurrent.precleans ? BATCH : 0;
  return concurrent.precleans;
}

void concurrent_resume(void) {
  ASSERT(heap.phase == PHASE_MARKING);
  concurrent.scanned_at_resume = parallel_scanned();
  parallel_delegate(mark_a_little);
}

void concurrent_suspend(void) {
  parallel_recall();
  if (heap.phase == PHASE_MARKING) {
    size_t scanned = parallel_scanned();
    cycle.report.cost += (scanned - min_size(scanned, concurrent.scanned_at_resume)) * GRANULE_NS;
  }
}

bool concurrent_keep_pace(size_t bytes, bool eager) {
  ASSERT(heap.phase == PHASE_MARKING);
  fork_notice();
  size_t allocated = allocated_in_cycle() + bytes;
  if (pacing_is_late(&cycle.policy, allocated)) {
    return true;
  }
  bool helped = parallel_is_delegated(0);
  size_t owed = pacing_owed(&cycle.policy, allocated);
  size_t share =
      eager ? PACE_BYTES : min_size(allocated - min_size(allocated, concurrent.paced), PACE_BYTES);
  if (helped && share < LEAST_PACED) {
    return false;
  }
  concurrent.paced = allocated;
  uint64_t deadline =
      os_now() + max_size(cycle.plan.pause_target / 4, SHORTEST_HOLD_NS) * share / PACE_BYTES;
  bool more = helped || mark_a_little();
  while (more && (eager || cycle_traced() < owed) && os_now() < deadline) {
    more = helped ? parallel_is_delegated(parallel_assist() ? 0 : WAIT_NS) : mark_a_little();
  }
  return !more;
}

static Cell freed_cell(size_t index) {
  const char *object = ((char **)concurrent.freed.items)[index];
  return cell_in_range(space_find(&heap.pages.space, object), object);
}

void concurrent_repeat_frees(void) {
  for (; concurrent.repeated < concurrent.freed.count; concurrent.repeated++) {
    *freed_cell(concurrent.repeated).state = STATE_WITHHELD;
  }
}

/* The program runs on, so the marks stay as they are until the next pause. */
static void abandon(void) {
  fork_notice();
  parallel_recall();
  parallel_reset();
  disarm_all();
  concurrent_repeat_frees();
  cycle.abandoned = true;
  store_release(&heap.phase, PHASE_IDLE);
  for (size_t i = 0; i < concurrent.freed.count; i++) {
    Cell cell = freed_cell(i);
    if (cell.start != NULL && *cell.state == STATE_WITHHELD) { /* unless it was freed twice */
      cache_release_cell(cell);
    }
  }
  concurrent_reset();
}

/* A marker may be about to overwrite the state with a mark, so the next pause stores it again. If
   that cannot be recorded, the worst is that the object lasts until another collection. */
void concurrent_free(Cell cell) {
  ASSERT(heap.phase == PHASE_MARKING || heap.phase == PHASE_PAUSED);
  store_relaxed(cell.state, STATE_WITHHELD);
  store_relaxed(&cell.home.block->young, true);
  char **freed = metadata_push(&concurrent.freed, sizeof *freed);
  if (freed != NULL) {
    *freed = cell.start;
  }
  if (GC_dont_gc != 0 && heap.phase == PHASE_MARKING && !cycle.pausing) {
    concurrent.freed_while_disabled += block_cell_size(cell.home.block);
    if (concurrent.freed_while_disabled > MOST_WITHHELD_WHILE_DISABLED) {
      abandon();
    }
  }
}
