#include "alloc/process/reclaim.h"

#include "alloc/arena/idle.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/thread/drain.h"
#include "alloc/thread/registry.h"
#include "os/options.h"

/* Slabs of an arena that one of the program's calls purges: about a millisecond's work. */
enum { PURGES_A_TICK = 512 };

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

void reclaim_cache_room(uint64_t now) {
  static struct {
    _Alignas(CACHE_LINE) uint64_t time;
    const Cache *cache;
  } latest[PAGE_HEAPS_MAX]; /* anyone, atomically: by processor */
  __typeof__(&latest[0]) last = &latest[local.cache->cpu % COUNT_OF(latest)];
  if (load_relaxed(&last->cache) != local.cache && load_relaxed(&last->time) != now) {
    store_relaxed(&last->cache, local.cache);
    store_relaxed(&last->time, now);
    drain_others_on_cpu(local.cache->cpu);
  }
}

void reclaim_after_collapse(void) {
  if (local_has_cache()) {
    cache_reset(local.cache);
  }
  registry_destroy_parked(UINT64_MAX);
}

size_t reclaim_all(size_t keep) {
  if (local_has_cache()) {
    cache_flush(local.cache);
  }
  registry_destroy_parked(UINT64_MAX);
  drain_others(UINT64_MAX);
  size_t gone = idle_trim(keep);
  if (keep < load_relaxed(&page_source.held)) {
    FOR_EACH_SHARED_ARENA(arena) {
      gone += slab_purge(arena, UINT8_MAX, SIZE_MAX);
    }
    gone += mixed_purge(UINT8_MAX);
  }
  return gone;
}
