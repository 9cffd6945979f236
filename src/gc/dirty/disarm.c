#include "gc/dirty/disarm.h"

#include "os/protection.h"

/* How far the steps have got. */
static BlockWalk disarmed;

void disarm_begin(void) {
  if (dirty.armed && dirty_is_intact()) {
    dirty_call_all_written();
    dirty.disarming = true;
    disarmed = (BlockWalk){0};
  }
}

void disarm_all(void) {
  disarm_begin();
  if (dirty.disarming && dirty_is_intact()) {
    dirty_lift_all();
  }
}

bool disarm_step(void) {
  BlockWalk *at = &disarmed;
  if (!dirty.disarming || !dirty_is_intact()) {
    return false;
  }
  Span rest = dirty_covered(at->range);
  rest.start += at->index * PAGE;
  size_t size = min_size((size_t)(rest.end - rest.start), HUGE_PAGE);
  /* A whole range can be unprotected even if the process may have no more mappings. */
  if (size != 0 && !tracking_disarm(&dirty.tracker, (Span){rest.start, rest.start + size})) {
    dirty_lift_all();
    return false;
  }
  *at = size != 0 ? (BlockWalk){at->range, at->index + size / PAGE} : (BlockWalk){at->range + 1, 0};
  return dirty.disarming = at->range < heap.pages.space.count;
}

/* A child that wants short pauses, such as a server's worker, starts tracking afresh. */
void disarm_after_fork(void) {
  if (dirty.tracker.source == TRACKING_PROTECTION) {
    protection_after_fork();
    disarm_all();
  } else if (dirty.tracker.source == TRACKING_KERNEL && !dirty_is_intact() &&
             settings_pause_target() != 0) {
    dirty.obstacle = NULL;
  }
}
