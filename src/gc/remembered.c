#include "gc/remembered.h"

#include "gc/crew.h"
#include "gc/sweep.h"
#include "os/options.h"
#include "os/tracking.h"

#include <string.h>

enum {
  /* Written, and not to be armed at the end of this pause. */
  WATCH_HELD = WATCH_CLEAN + 1,
  /* Arming this many clean pages again costs less than a second system call. */
  BRIDGE = 32,
  /* Disarming fewer pages costs as much as their faults. */
  WORTH_DISARMING = 4,
};

static struct {
  Tracker tracker;
  const char *obstacle;       /* once set, for good */
  size_t covered[MAX_RANGES]; /* bytes of each range */
  bool armed;                 /* some page may be clean */
} remembered;

static bool is_manual(void) {
  return load_relaxed(&remembered.tracker.source) == TRACKING_MANUAL;
}

static Span covered_span(size_t range) {
  char *base = (char *)heap.pages.space.ranges[range].base;
  return (Span){base, base + remembered.covered[range]};
}

static uint8_t *watch_table(size_t range) {
  return heap.pages.space.ranges[range].table[TABLE_WATCH];
}

static void call_all_written(void) {
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    memset(watch_table(i), WATCH_WRITTEN, remembered.covered[i] / PAGE);
  }
  remembered.armed = false;
}

static void lose(const char *why) {
  remembered.obstacle = why;
  tracking_close(&remembered.tracker);
  call_all_written();
}

static bool is_intact(void) {
  const char *why = tracking_check(&remembered.tracker);
  if (why != NULL) {
    lose(why);
  }
  return remembered.tracker.source != TRACKING_NONE;
}

const char *remembered_obstacle(void) {
  if (options.gc_tracking == CHOICE_OFF) {
    return "gc_tracking is off";
  }
  if (settings.incremental_forbidden && options.gc_tracking != CHOICE_ON) {
    return "GC_DISABLE_INCREMENTAL is set";
  }
  return GC_find_leak ? "leaks are being looked for" : remembered.obstacle;
}

const char *remembered_open(void) {
  if (remembered_obstacle() == NULL && remembered.tracker.source == TRACKING_NONE) {
    bool manual = settings.manual_tracking && settings.incremental;
    remembered.obstacle =
        tracking_open(&remembered.tracker, manual ? TRACKING_MANUAL : TRACKING_KERNEL,
                      options.gc_tracking == CHOICE_ON);
  }
  return remembered_obstacle();
}

const char *remembered_source(void) {
  return is_manual() ? "the program reports its writes" : "the kernel tracks writes";
}

static size_t count_clean(const uint8_t *watch, size_t pages) {
  size_t count = 0;
  size_t page = 0;
  for (uint64_t eight; page + sizeof eight <= pages; page += sizeof eight) {
    memcpy(&eight, watch + page, sizeof eight);
    count += (eight & 0x0101010101010101) * 0x0101010101010101 >> 56;
  }
  for (; page < pages; page++) {
    count += watch[page] == WATCH_CLEAN;
  }
  return count;
}

bool remembered_harvest(size_t *faults) {
  *faults = 0;
  if (!is_intact()) {
    return false;
  }
  for (size_t i = 0; remembered.armed && i < heap.pages.space.count; i++) {
    size_t pages = remembered.covered[i] / PAGE;
    size_t clean = count_clean(watch_table(i), pages);
    if (!tracking_harvest(&remembered.tracker, covered_span(i), watch_table(i))) {
      lose("tracking was lost when the kernel refused a scan");
      return false;
    }
    *faults += clean - count_clean(watch_table(i), pages);
  }
  return true;
}

/* A client that reports its own writes need not report those that fill a new object. */
static bool is_written(Place home) {
  size_t pages = home.block->pages;
  bool written = pages == 1 ? *home.watch != WATCH_CLEAN : count_clean(home.watch, pages) != pages;
  return written || (is_manual() && home.block->young);
}

static void push_written_pages(Place home, size_t length) {
  size_t pages = align_up(length, PAGE) / PAGE;
  for (size_t page = 0; page < pages; page++) {
    size_t first = page;
    while (page < pages && home.watch[page] != WATCH_CLEAN) {
      page++;
    }
    if (page != first) {
      size_t words = (min_size(page * PAGE, length) - first * PAGE) / sizeof(void *);
      marker_push(crew_leader(), (Work){home.start + first * PAGE, WORK_WORDS + words});
    }
  }
}

static void revisit_block(Place home, const Kind *kind, Revisit revisit) {
  bool large = block_is_large(home.block);
  if (large ? !heap_is_marked(block_cell(home, 0))
            : revisit == REVISIT_SURVIVORS && home.block->survivors == 0) {
    return;
  }
  if (!kind->procedural && !is_written(home)) {
    return;
  }
  size_t size = block_cell_size(home.block);
  GC_word descriptor = kind_descriptor(kind, size);
  /* A client's report may name any address in the object. */
  if (large && (descriptor & GC_DS_TAGS) == GC_DS_LENGTH && !is_manual()) {
    push_written_pages(home, min_size(descriptor, size));
  } else {
    marker_push(crew_leader(), (Work){home.start, WORK_BLOCK});
  }
}

void remembered_push(Revisit revisit) {
  Place home;
  for (Walk walk = {0}; heap_walk(&walk, &home);) {
    const Kind *kind = &kinds.all[home.block->kind];
    if (kind->scanned && revisit != REVISIT_NONE) {
      revisit_block(home, kind, revisit);
    }
    if (unlikely(kind->uncollectable) ? revisit == REVISIT_NONE || home.block->young
                                      : unlikely(kind->scan_if_dead)) {
      marker_push_unmarked(crew_leader(), home, kind->uncollectable);
      crew_relieve();
    }
  }
}

void remembered_note_stack(const uintptr_t *words, size_t count) {
  if (!settings.manual_tracking && !is_manual()) {
    return;
  }
  for (size_t i = 0; i < count; i++) {
    Cell cell = heap_object((void *)load_relaxed(&words[i]));
    if (cell.start != NULL) {
      *cell.home.watch = WATCH_HELD;
    }
  }
}

static bool cover_heap(void) {
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    const Range *range = &heap.pages.space.ranges[i];
    Span added = {covered_span(i).end, (char *)range->base + range->size};
    if (added.start < added.end && !tracking_cover(&remembered.tracker, added)) {
      return false;
    }
    remembered.covered[i] = range->size;
  }
  return true;
}

/* Gathers neighbouring pages into one call. */
typedef struct Arming {
  Span span;
  char *clean_end; /* the pages from span.end to here are clean already */
  bool failed;
} Arming;

static void flush(Arming *arming) {
  if (arming->span.start != NULL) {
    uint8_t *watch = heap_place(arming->span.start).watch;
    arming->failed |= !tracking_arm(&remembered.tracker, arming->span, watch);
  }
}

static void arm_block(Arming *arming, Place home) {
  for (size_t page = 0; page < home.block->pages; page++) {
    char *start = home.start + page * PAGE;
    if (home.watch[page] == WATCH_CLEAN) {
      arming->clean_end += arming->clean_end == start ? PAGE : 0;
    } else if (home.watch[page] == WATCH_HELD) {
      home.watch[page] = WATCH_WRITTEN;
    } else {
      if (start != arming->clean_end || start - arming->span.end > BRIDGE * PAGE) {
        flush(arming);
        arming->span.start = start;
      }
      arming->span.end = arming->clean_end = start + PAGE;
    }
  }
}

/* Scanning a page again costs less than a fault, so a block that is being filled stays unarmed. */
static bool will_lie_still(Place home) {
  size_t marked = block_count(home, heap.colour);
  return marked != 0 && !(home.block->young && sweep_would_list(home.block, marked));
}

static void arm(bool all) {
  if (!is_intact()) {
    return;
  }
  Arming arming = {.failed = !cover_heap()};
  Place home;
  for (Walk walk = {0}; !arming.failed && heap_walk(&walk, &home);) {
    const Kind *kind = &kinds.all[home.block->kind];
    if (kind->scanned && !kind->procedural && (all || !is_written(home) || will_lie_still(home))) {
      arm_block(&arming, home);
    }
  }
  flush(&arming);
  remembered.armed = true;
  if (arming.failed) {
    lose("tracking was lost when the kernel refused to arm the heap");
  }
}

void remembered_arm_all(void) {
  arm(true);
}

void remembered_arm_survivors(void) {
  arm(false);
}

void remembered_disarm(char *start, size_t pages) {
  if (!remembered.armed || pages < WORTH_DISARMING) {
    return;
  }
  uint8_t *watch = heap_place(start).watch;
  if (count_clean(watch, pages) >= WORTH_DISARMING && is_intact()) {
    /* The end of the run may lie beyond what is covered. */
    pages = (size_t)((uint8_t *)memrchr(watch, WATCH_CLEAN, pages) - watch) + 1;
    memset(watch, WATCH_WRITTEN, pages);
    tracking_disarm(&remembered.tracker, (Span){start, start + pages * PAGE});
  }
}

void remembered_rest(void) {
  if (!remembered.armed || !is_intact()) {
    return;
  }
  call_all_written();
  for (size_t i = 0; i < heap.pages.space.count && remembered.covered[i] != 0; i++) {
    tracking_disarm(&remembered.tracker, covered_span(i));
  }
}

void remembered_after_fork(void) {
  is_intact();
}

void remembered_report(const void *address) {
  const Range *range = is_manual() ? space_find(&heap.pages.space, address) : NULL;
  if (range != NULL) {
    tracking_report(place_at(range, range_index(range, address)).watch);
  }
}
