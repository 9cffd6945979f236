#include "gc/dirty/source.h"

#include "os/options.h"

#include <string.h>

/* The obstacles that may pass. */
static const char NO_MAPPINGS[] =
    "the kernel refused to protect pages; vm.max_map_count may be too low";
static const char PINNED[] = "the process has pinned pages, through which writes go unseen";

DirtyPages dirty;

void dirty_call_all_written(void) {
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    memset(dirty_table(i), WATCH_WRITTEN, dirty.covered[i] / PAGE);
  }
  dirty.armed = false;
}

void dirty_lift_all(void) {
  for (size_t i = 0; i < heap.pages.space.count && dirty.covered[i] != 0; i++) {
    tracking_disarm(&dirty.tracker, dirty_covered(i));
  }
  dirty.disarming = false;
}

static void lose(const char *why) {
  dirty.obstacle = why;
  dirty.failure = NULL;
  dirty.disarming = false;
  if (dirty.tracker.source == TRACKING_PROTECTION) {
    dirty_lift_all();
  }
  tracking_close(&dirty.tracker);
  dirty_call_all_written();
  memset(dirty.covered, 0, sizeof dirty.covered);
}

void dirty_require(bool succeeded) {
  if (!succeeded) {
    dirty.failure = dirty.tracker.source == TRACKING_PROTECTION
                        ? NO_MAPPINGS
                        : "tracking was lost when the kernel refused a request";
  }
}

/* Pinning a page writes to it, so only one that is armed while pinned can be missed. Protection
   must also serve where there is no /proc to ask. */
void dirty_require_unpinned(bool thoroughly) {
  Pins pins = dirty_is_manual() ? PINS_NONE : pins_find(&dirty.pins, thoroughly);
  if (pins == PINS_SOME || (pins == PINS_UNKNOWN && dirty.tracker.source == TRACKING_KERNEL)) {
    dirty.failure = PINNED;
  }
  dirty.may_be_pinned = !thoroughly;
}

bool dirty_is_intact(void) {
  const char *why = tracking_check(&dirty.tracker);
  why = why != NULL ? why : dirty.failure;
  if (why != NULL) {
    lose(why);
  }
  return dirty.tracker.source != TRACKING_NONE;
}

TrackingSource dirty_source(void) {
  if (dirty.tracker.source != TRACKING_NONE) {
    return dirty.tracker.source;
  }
  if (settings.manual_tracking && settings.incremental) {
    return TRACKING_MANUAL;
  }
  return options.gc_tracking == CHOICE_PROTECT && !settings.protection_forbidden
             ? TRACKING_PROTECTION
             : TRACKING_KERNEL;
}

const char *dirty_obstacle(void) {
  if (options.gc_tracking == CHOICE_OFF) {
    return "gc_tracking is off";
  }
  if (settings.incremental_forbidden && options.gc_tracking != CHOICE_ON) {
    return "GC_DISABLE_INCREMENTAL is set";
  }
  if (dirty_source() == TRACKING_PROTECTION && settings_pause_target() == 0) {
    return "page protection serves only short pauses";
  }
  return GC_find_leak ? "leaks are being looked for" : dirty.obstacle;
}

const char *dirty_open(void) {
  if (dirty_obstacle() == NULL && dirty.tracker.source == TRACKING_NONE) {
    dirty.obstacle =
        tracking_open(&dirty.tracker, dirty_source(), options.gc_tracking == CHOICE_ON);
    if (dirty.obstacle == NULL) {
      dirty_require_unpinned(true);
      dirty_is_intact();
    }
  }
  return dirty_obstacle();
}

const char *dirty_remedy(void) {
  if (GC_find_leak) {
    return "unset GC_FIND_LEAK to have them";
  }
  if (options.gc_tracking == CHOICE_OFF) {
    return "take that out of CROFT_OPTIONS to have them";
  }
  if (dirty.obstacle == PINNED) {
    return "they resume when no io_uring fixed buffers or RDMA regions are registered";
  }
  if (options.gc_tracking == CHOICE_PROTECT || settings.protection_forbidden) {
    return "set CROFT_OPTIONS=gc_tracking=on where userfaultfd is allowed";
  }
  return "set CROFT_OPTIONS=gc_tracking=protect to have them by page protection, or gc_tracking=on "
         "where a seccomp filter allows userfaultfd";
}

void dirty_retry(void) {
  if (dirty.obstacle == NO_MAPPINGS || dirty.obstacle == PINNED) {
    dirty.obstacle = NULL;
  }
}
