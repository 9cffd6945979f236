#include "alloc/purge/background.h"

#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"

/* A second thread slows the C library's stdio and upsets sandboxes, so a small process goes
   without. With Croft's own tables, this is within the 4 MiB that a sleeping process may keep. */
#define HELD_FOR_A_THREAD (3 * MIB)

static void (*attend_to_requests)(void); /* set before there is a thread */

static bool work(bool is_last) {
  local.has_ended = true; /* It needs no cache. */
  attend_to_requests();
  gate_enter();
  bool is_more = reclaim_expired(tick_at(os_coarse_now()), NO_DEADLINE);
  if (is_last && load_relaxed(&options.retain) == OPTION_AUTO) {
    reclaim_all(0);
  }
  gate_leave();
  return is_more;
}

void background_prepare(void (*attend)(void)) {
  attend_to_requests = attend;
  background_thread_reset();
}

void background_start_slowly(void) {
  bool holds_no_lock = local.depth == 0 && !local.closed_gate;
  if (pages_held(&alloc_pages) >= HELD_FOR_A_THREAD && holds_no_lock && !local.has_ended) {
    background_thread_start(work, RETENTION_TICK_NS);
  }
}

void background_reconsider(void) {
  if (load_relaxed(&options.background)) {
    background_thread_notify();
    background_start();
  } else {
    background_thread_end();
  }
}
