#include "alloc/purge/reclaim.h"

#include "alloc/arena/give.h"
#include "alloc/arena/sparse.h"
#include "alloc/arena/spill.h"
#include "alloc/thread/drain.h"
#include "alloc/thread/registry.h"
#include "pages/purge.h"

/* What a repeated trim may leave of what has changed since the last thorough one. */
#define REPEAT_SLACK (2 * MIB)

/* Each tick starts a round of these, in which free memory moves down a layer at a time. */
typedef enum ReclaimStage {
  STAGE_DONE,
  STAGE_PARKED,
  STAGE_CACHES,
  STAGE_TRANSFERS,
  STAGE_SLABS
} ReclaimStage;

static struct {
  Lock lock; /* inside the gate, and only tried. It guards the rest, which anyone may read */
  Tick tick; /* in which the round began */
  ReclaimStage stage;
  bool are_left; /* some cache was too recent for this round */
} progress;

void reclaim_before_growth(size_t size) {
  if (!pages_would_peak(&alloc_pages, max_size(size, HUGE_PAGE))) {
    return;
  }
  if (local_has_cache()) {
    cache_flush_mixed(local.cache);
    cache_fit_budget(local.cache);
  }
  give_transfers(deadline_for_a_step());
  sparse_make_room(size);
}

void reclaim_after_collapse(Deadline deadline) {
  if (local_has_cache()) {
    cache_reset(local.cache);
  }
  registry_destroy_parked(UINT64_MAX, deadline);
  give_transfers(deadline);
}

bool reclaim_is_due(Tick now) {
  return load_relaxed(&progress.stage) != STAGE_DONE ||
         (int32_t)(now - load_relaxed(&progress.tick)) > 0 || load_relaxed(&progress.tick) == 0 ||
         pages_are_due(&alloc_pages);
}

static void let_time_pass(Tick now) {
  Tick ticks = progress.tick != 0 ? now - progress.tick : 0;
  store_relaxed(&progress.tick, now);
  if (ticks != 0) {
    spill_report_all();
    pages_advance(&alloc_pages, ticks);
    sparse_advance(ticks);
  }
  if (ticks != 0 && progress.stage == STAGE_DONE) {
    store_relaxed(&progress.stage, STAGE_PARKED);
    progress.are_left = false;
  }
}

/* Returns whether the stage is over. */
static bool run_stage(Deadline deadline) {
  uint64_t expired = excess_of(os_coarse_now(), RETENTION_TICKS * RETENTION_TICK_NS);
  switch (progress.stage) {
  case STAGE_PARKED:
    return registry_destroy_parked(expired, deadline);
  case STAGE_CACHES:
    return drain_expired(expired, deadline, &progress.are_left);
  case STAGE_TRANSFERS:
    return give_transfers(deadline) || !deadline_has_passed(deadline);
  case STAGE_SLABS:
    return load_relaxed(&options.retain) > pages_held(&alloc_pages) &&
                   load_relaxed(&options.retain) != OPTION_AUTO
               ? true
               : sparse_free_pages(false, deadline);
  default:
    return false;
  }
}

bool reclaim_expired(Tick now, Deadline deadline) {
  if (!lock_try(&progress.lock)) {
    return true;
  }
  if ((int32_t)(now - progress.tick) > 0 || progress.tick == 0) {
    let_time_pass(now);
  }
  while (progress.stage != STAGE_DONE && run_stage(deadline)) {
    store_relaxed(&progress.stage, progress.stage != STAGE_SLABS ? progress.stage + 1 : STAGE_DONE);
  }
  if (pages_are_due(&alloc_pages) && !deadline_has_passed(deadline)) {
    pages_settle(&alloc_pages, 0, deadline);
  }
  bool are_left = progress.are_left || load_relaxed(&registry.parked) != NULL;
  lock_release(&progress.lock);
  if (deadline != NO_DEADLINE) {
    return true;
  }
  spill_report_all();
  size_t retain = load_relaxed(&options.retain);
  return are_left ||
         (retain == OPTION_AUTO ? pages_free(&alloc_pages) != 0 || sparse_may_free_pages()
                                : pages_free(&alloc_pages) > retain);
}

static size_t trim_pages(size_t keep) {
  spill_report_all();
  return pages_trim(&alloc_pages, keep);
}

size_t reclaim_all(size_t keep) {
  if (local_has_cache()) {
    cache_flush(local.cache);
  }
  registry_destroy_parked(UINT64_MAX, NO_DEADLINE);
  drain_others();
  give_transfers(NO_DEADLINE);
  if (keep < pages_held(&alloc_pages)) {
    sparse_free_pages(true, NO_DEADLINE);
  }
  return trim_pages(keep);
}

/* In blocks of slabs that are live or cached. */
static size_t bytes_out(void) {
  size_t out = 0;
  FOR_EACH_SHARED_ARENA(shared) {
    out += load_relaxed(&shared->arena.out);
  }
  return out;
}

size_t reclaim_unless_repeated(size_t keep) {
  static uint64_t thorough_at; /* anyone, atomically, like the next two */
  static size_t held_then, out_then;
  uint64_t now = os_coarse_now();
  size_t gone = 0;
  if (now - load_relaxed(&thorough_at) < RETENTION_TICK_NS) {
    gone = trim_pages(keep);
    if (pages_held(&alloc_pages) <= load_relaxed(&held_then) + REPEAT_SLACK &&
        bytes_out() + REPEAT_SLACK >= load_relaxed(&out_then)) {
      return gone;
    }
  }
  gone += reclaim_all(keep);
  store_relaxed(&thorough_at, now);
  store_relaxed(&held_then, pages_held(&alloc_pages));
  store_relaxed(&out_then, bytes_out());
  return gone;
}
