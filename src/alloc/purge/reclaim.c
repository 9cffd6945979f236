#include "alloc/purge/reclaim.h"

#include "alloc/arena/idle.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/thread/drain.h"
#include "alloc/thread/registry.h"
#include "os/options.h"

/* Slabs of an arena that one of the program's calls purges: about a millisecond's work. */
enum { PURGES_A_TICK = 512 };

/* What a repeated trim may leave of what has changed since the last thorough one. */
#define REPEAT_SLACK (2 * MIB)

#define PEAK_STEP_MIN (4 * MIB)

static Tick applied; /* anyone, atomically */

bool reclaim_is_due(Tick now) {
  return (int32_t)(now - load_relaxed(&applied)) > 0 || load_relaxed(&applied) == 0;
}

bool reclaim_expired(Tick now, bool no_hurry) {
  Tick last = load_relaxed(&applied);
  if (!reclaim_is_due(now) ||
      !__atomic_compare_exchange_n(&applied, &last, now, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED) ||
      last == 0) {
    return true;
  }
  uint64_t expired = excess_of(os_coarse_now(), RETENTION_TICKS * RETENTION_TICK_NS);
  registry_destroy_parked(expired);
  bool are_left = drain_others(expired) || load_relaxed(&registry.parked) != NULL;
  if (load_relaxed(&options.retain) == OPTION_AUTO) {
    FOR_EACH_SHARED_ARENA(arena) {
      slab_purge(arena, now - last, no_hurry ? SIZE_MAX : PURGES_A_TICK);
      are_left = are_left || (no_hurry && slab_may_purge(arena));
    }
    mixed_purge(now - last);
    are_left = are_left || (no_hurry && mixed_may_purge());
  }
  idle_advance(now - last);
  return are_left || (load_relaxed(&options.retain) == OPTION_AUTO && idle_bytes() != 0);
}

void reclaim_after_collapse(void) {
  if (local_has_cache()) {
    cache_shrink(local.cache);
  }
  registry_destroy_parked(UINT64_MAX);
}

static size_t purge_slabs(Tick ticks, size_t most) {
  size_t gone = mixed_purge(ticks);
  FOR_EACH_SHARED_ARENA(arena) {
    gone += slab_purge(arena, ticks, most);
  }
  return gone;
}

void reclaim_before_peak(void) {
  static size_t peak_then = PEAK_STEP_MIN; /* anyone, atomically */
  size_t then = load_relaxed(&peak_then);
  size_t peak = load_relaxed(&page_source.peak);
  if (peak > then + max_size(then / 16, PEAK_STEP_MIN) &&
      load_relaxed(&options.retain) == OPTION_AUTO) {
    store_relaxed(&peak_then, peak);
    purge_slabs(RETENTION_TICKS - 1, PURGES_A_TICK);
  }
}

size_t reclaim_all(size_t keep) {
  if (local_has_cache()) {
    cache_flush(local.cache);
  }
  registry_destroy_parked(UINT64_MAX);
  drain_others(UINT64_MAX);
  size_t gone = idle_trim(keep);
  return gone + (keep < load_relaxed(&page_source.held) ? purge_slabs(UINT8_MAX, SIZE_MAX) : 0);
}

/* In blocks of slabs that are live or cached. */
static size_t bytes_out(void) {
  size_t out = 0;
  FOR_EACH_SHARED_ARENA(arena) {
    out += load_relaxed(&arena->out);
  }
  return out;
}

size_t reclaim_unless_repeated(size_t keep) {
  static uint64_t thorough_at; /* anyone, atomically, like the next two */
  static size_t held_then, out_then;
  uint64_t now = os_coarse_now();
  size_t gone = 0;
  if (now - load_relaxed(&thorough_at) < RETENTION_TICK_NS) {
    gone = idle_trim(keep);
    if (load_relaxed(&page_source.held) <= load_relaxed(&held_then) + REPEAT_SLACK &&
        bytes_out() + REPEAT_SLACK >= load_relaxed(&out_then)) {
      return gone;
    }
  }
  gone += reclaim_all(keep);
  store_relaxed(&thorough_at, now);
  store_relaxed(&held_then, load_relaxed(&page_source.held));
  store_relaxed(&out_then, bytes_out());
  return gone;
}
