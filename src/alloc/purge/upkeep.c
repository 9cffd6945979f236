#include "alloc/purge/upkeep.h"

#include "alloc/arena/idle.h"
#include "alloc/policy/cache_room.h"
#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"

/* A thread that is inside the gate already may hold an arena's lock, so it leaves this to others.
 */
static bool enter(void) {
  return local.depth == 0 && gate_try_enter();
}

void upkeep_enforce_allowance(void) {
  if (enter()) {
    if (__atomic_exchange_n(&page_heap_is_over_quota, false, __ATOMIC_RELAXED) && idle_enforce()) {
      reclaim_after_collapse();
    }
    gate_leave();
  }
}

static void look_at_clock(void) {
  uint64_t time = os_coarse_now();
  Tick now = tick_at(time);
  Cache *cache = local.cache;
  if (likely(time == cache->seen) || !local_has_cache() || !enter()) {
    return;
  }
  store_relaxed(&cache->seen, time);
  cache->share = max_size(share_lowered(cache->share), SHARE_FIRST);
  reclaim_before_peak();
  if (now != cache->visited) {
    cache_age(cache, now);
  }
  /* Where there is a background thread, the program's own are spared the system calls. */
  if (!background_thread_is_running()) {
    reclaim_expired(now, false);
  }
  gate_leave();
}

void upkeep_after_interval(void) {
  local.countdown = local_has_cache() ? INTERVAL_BYTES : 0;
  if (local_has_cache()) {
    look_at_clock();
    background_start();
  }
}

void upkeep_after_frees(void) {
  look_at_clock();
  if (unlikely(background_is_missing()) && idle_bytes() > MIB) {
    local.countdown = 0; /* so that the next allocation starts it */
  }
}
