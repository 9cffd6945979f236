#include "alloc/purge/upkeep.h"

#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"
#include "pages/purge.h"

/* Anyone, atomically: the free bytes that threads were last told of, until half of them are gone.
 */
static size_t announced;

#define REST_NS ((uint64_t)1000 * 1000)

static uint64_t rests_until; /* anyone, atomically */

/* A thread that is inside the gate already may hold an arena's lock, so it leaves this to others.
 */
static bool enter(void) {
  return local.depth == 0 && gate_try_enter();
}

/* A program that falls quiet after a burst could take minutes to use up a countdown. So whichever
   thread allocates next is made to look up. */
static void announce_free_pages(void) {
  size_t free = pages_free(&alloc_pages);
  if (free > max_size(load_relaxed(&announced) + ALLOWANCE_FLOOR / 4, ALLOWANCE_FLOOR)) {
    store_relaxed(&announced, free);
    store_relaxed(&alloc_fast_limit, 0);
  }
}

/* After a step that has used all its time, few calls take another for a millisecond. A run of
   calls then adds up to no stall either. */
static bool is_resting(void) {
  return os_now() < load_relaxed(&rests_until);
}

static void rest_if_tired(Deadline deadline) {
  if (deadline_has_passed(deadline)) {
    store_relaxed(&rests_until, os_now() + REST_NS);
  }
}

void upkeep_settle(size_t own, bool may_rest) {
  own = own > CLASS_MAX ? own : 0;
  if ((own != 0 || !may_rest || !is_resting()) && enter()) {
    Deadline deadline = deadline_for_a_step();
    give_inboxes(deadline);
    if (pages_are_due(&alloc_pages)) {
      pages_settle(&alloc_pages, own, deadline);
    }
    rest_if_tired(deadline);
    gate_leave();
  }
}

void upkeep_hurry(void) {
  if (local_has_cache()) {
    local.cache->interval = INTERVAL_LEAST;
    local.countdown = local.countdown > INTERVAL_LEAST ? INTERVAL_LEAST : local.countdown;
  }
}

/* Returns how much time has passed since the thread last did so. */
static uint64_t look_at_clock(void) {
  uint64_t time = os_coarse_now();
  Cache *cache = local.cache;
  uint64_t passed = time - cache->seen;
  if (unlikely(load_relaxed(&announced) != 0) &&
      pages_free(&alloc_pages) < load_relaxed(&announced) / 2) {
    store_relaxed(&announced, 0);
  }
  /* Where there is a background thread, the program's own are spared the system calls. */
  bool is_due = reclaim_is_due(tick_at(time)) && !background_thread_is_running();
  if (likely(passed == 0 && !is_due) || !local_has_cache() || !enter()) {
    return 0;
  }
  if (passed != 0) {
    store_relaxed(&cache->seen, time);
    cache_age(cache);
  }
  if (is_due) {
    if (!is_resting()) {
      Deadline deadline = deadline_for_a_step();
      reclaim_expired(tick_at(time), deadline);
      rest_if_tired(deadline);
    }
    cache->interval = reclaim_is_due(tick_at(time)) ? INTERVAL_LEAST : cache->interval;
  }
  gate_leave();
  return passed;
}

void upkeep_after_interval(void) {
  Cache *cache = local.cache;
  local.countdown = (ptrdiff_t)cache->interval;
  if (local_has_cache()) {
    uint64_t passed = look_at_clock();
    cache->interval = (uint32_t)interval_after_look(cache->interval, passed != 0,
                                                    passed >= RETENTION_TICK_NS / 4);
    local.countdown = (ptrdiff_t)cache->interval;
    background_start();
  }
}

void upkeep_after_frees(void) {
  look_at_clock();
  announce_free_pages();
  if (unlikely(background_is_missing()) && pages_free(&alloc_pages) > MIB) {
    local.countdown = 0; /* so that the next allocation starts it */
  }
}

void upkeep_reconsider(void) {
  pages_reconsider(&alloc_pages);
}
