#include "gc/dirty/arm.h"

#include "gc/heap/sweep.h"
#include "os/protection.h"

#include <string.h>

enum {
  /* The most pages in one call, which then takes about 0.1 ms. */
  LONGEST_ARMING = 4096,
  /* Each protected stretch takes two mappings. With the handler's, this many stay below the usual
     limit and leave the program some. The last third are kept for long ones, and what is left
     unprotected is scanned in the pauses. */
  MOST_PROTECTED = 21000,
  LONG_STRETCH = 16,
};

/* Between pauses, the marker's alone. */
static struct {
  size_t stretches; /* that it has protected */
  bool has_armed;   /* in this batch */
} pass;

static size_t cover(size_t number) {
  const Range *range = &heap.pages.space.ranges[number];
  size_t size = load_acquire(&range->size);
  Span added = {dirty_covered(number).end, (char *)range->base + size};
  if (added.start < added.end) {
    dirty_require(tracking_cover(&dirty.tracker, added));
    dirty.covered[number] = size;
  }
  return size;
}

/* Gathers neighbouring pages into one call. */
typedef struct Arming {
  Span span;
  uint64_t deadline;
  bool late;
} Arming;

static void set_watch(Span span, uint8_t value) {
  memset(heap_page(span.start).watch, value, (size_t)(span.end - span.start) / PAGE);
}

static void flush(Arming *arming) {
  if (arming->span.start != NULL) {
    set_watch(arming->span, WATCH_CLEAN);
    dirty_require(tracking_arm(&dirty.tracker, arming->span));
    arming->late = arming->deadline != 0 && os_now() >= arming->deadline;
  }
}

static void arm_block(Arming *arming, PageRef home) {
  for (size_t page = 0; page < home.block->pages; page++) {
    char *start = home.start + page * PAGE;
    if (home.watch[page] == WATCH_HELD) {
      home.watch[page] = WATCH_WRITTEN;
    } else if (home.watch[page] != WATCH_CLEAN) {
      if (start != arming->span.end || start >= arming->span.start + LONGEST_ARMING * PAGE) {
        flush(arming);
        arming->span.start = start;
      }
      arming->span.end = start + PAGE;
    }
  }
}

/* Scanning a page again costs less than a fault, so a block that is being filled stays unarmed. */
static bool will_lie_still(PageRef home) {
  size_t marked = block_count(home, heap.colour);
  return marked != 0 && !(home.block->young && sweep_would_list(home.block, marked, true));
}

static void arm(Arming arming, bool all) {
  if (!dirty_is_intact()) {
    return;
  }
  dirty.armed = true;
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    cover(i);
  }
  PageRef home;
  for (BlockWalk walk = {0}; dirty.failure == NULL && !arming.late && heap_walk(&walk, &home);) {
    if (kind_is_watched(home.block->kind) &&
        (all || !dirty_is_written(home) || will_lie_still(home))) {
      arm_block(&arming, home);
    }
  }
  flush(&arming);
  dirty_require_unpinned(true);
  dirty_is_intact();
}

void arm_survivors(uint64_t deadline) {
  arm((Arming){.deadline = deadline}, false);
}

static WatchedRegion find_region(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  if (range == NULL) {
    return (WatchedRegion){0};
  }
  char *base = (char *)range->base;
  return (WatchedRegion){{base, base + load_acquire(&range->size)}, range->table[TABLE_WATCH]};
}

/* A client's own reports cost no system calls, and would race with a later change to the table. */
bool arm_for_concurrent(void) {
  ASSERT(heap.phase == PHASE_PAUSED && !dirty.disarming);
  if (dirty_is_manual()) {
    arm((Arming){0}, true);
    return false;
  }
  if (dirty.tracker.source == TRACKING_PROTECTION) {
    protection_start(find_region, settings.executable);
  }
  pins_prepare(&dirty.pins);
  dirty.armed = true;
  return true;
}

void arm_begin_pass(void) {
  pass.stretches = 0;
  protection_narrow_steps();
}

/* A fork disarms the heap in the middle of a pass. */
bool arm_can_go_on(void) {
  return dirty.armed && dirty.tracker.source != TRACKING_NONE && dirty.failure == NULL &&
         tracking_check(&dirty.tracker) == NULL;
}

size_t arm_look(size_t range, size_t first, size_t end) {
  end = min_size(end, cover(range) / PAGE);
  char *base = dirty_covered(range).start;
  if (dirty.tracker.source == TRACKING_KERNEL) {
    Span span = {base + first * PAGE, base + end * PAGE};
    dirty_require(tracking_harvest(&dirty.tracker, span, dirty_table(range) + first));
  }
  return end;
}

static bool has_mappings_for(size_t pages) {
  size_t most = pages >= LONG_STRETCH ? MOST_PROTECTED : MOST_PROTECTED / 3 * 2;
  bool enough = dirty.tracker.source != TRACKING_PROTECTION || pass.stretches < most;
  pass.stretches += enough;
  return enough;
}

bool arm_again(Span span, uint8_t *before) {
  uint8_t *watch = heap_page(span.start).watch;
  size_t pages = (size_t)(span.end - span.start) / PAGE;
  if (dirty.failure != NULL || !has_mappings_for(pages) ||
      dirty_count_clean(watch, pages) == pages) {
    return false;
  }
  dirty_require(tracking_rearm(&dirty.tracker, span, watch, before));
  pass.has_armed = dirty.may_be_pinned = true;
  return dirty.failure == NULL;
}

void arm_end_batch(bool ends_pass) {
  if (pass.has_armed || (ends_pass && dirty.may_be_pinned)) {
    dirty_require_unpinned(ends_pass);
  }
  pass.has_armed = false;
}
