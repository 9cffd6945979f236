#include "gc/dirty/disarm.h"

#include "os/protection.h"

#include <string.h>

/* Disarming fewer pages costs as much as their faults. */
enum { WORTH_DISARMING = 4 };

/* How far the steps have got. */
static BlockWalk disarmed;

void disarm_pages(char *start, size_t pages) {
  if (!dirty.armed || pages < WORTH_DISARMING) {
    return;
  }
  uint8_t *watch = heap_page(start).watch;
  if (dirty_count_clean(watch, pages) >= WORTH_DISARMING && dirty_is_intact()) {
    /* The end of the run may lie beyond what is covered. */
    pages = (size_t)((uint8_t *)memrchr(watch, WATCH_CLEAN, pages) - watch) + 1;
    memset(watch, WATCH_WRITTEN, pages);
    tracking_disarm(&dirty.tracker, (Span){start, start + pages * PAGE});
  }
}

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
