#include "gc/cycle/remembered.h"

#include "gc/heap/sweep.h"
#include "gc/mark/parallel.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/tracking.h"

#include <string.h>

enum {
  /* Written, and not to be armed at the end of this pause. */
  WATCH_HELD = WATCH_CLEAN + 1,
  /* Arming this many clean pages again costs less than a second system call. */
  BRIDGE = 32,
  /* Beside the program a call also interrupts the program's threads, and costs more than faults on
     this many pages that need no watching. */
  PLANNED_GAP = 16,
  /* Disarming fewer pages costs as much as their faults. */
  WORTH_DISARMING = 4,
  /* The most pages in one call, which then takes about 0.1 ms. */
  LONGEST_ARMING = 4096,
};

static struct {
  Tracker tracker;
  const char *obstacle;       /* once set, for good */
  size_t covered[MAX_RANGES]; /* bytes of each range */
  bool armed;                 /* some page may be clean */
  /* Between pauses, the marker's alone. */
  Array plan; /* of Span */
  bool failed;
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
  remembered.failed = false;
  remembered.plan.count = 0;
  tracking_close(&remembered.tracker);
  call_all_written();
}

bool remembered_is_intact(void) {
  const char *why = tracking_check(&remembered.tracker);
  if (why != NULL || remembered.failed) {
    lose(why != NULL ? why : "tracking was lost when the kernel refused to arm the heap");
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

size_t remembered_harvest(void) {
  ASSERT(heap.phase == PHASE_PAUSED);
  size_t faults = 0;
  remembered.plan.count = 0;
  remembered_is_intact();
  for (size_t i = 0; remembered.armed && i < heap.pages.space.count; i++) {
    size_t pages = remembered.covered[i] / PAGE;
    size_t clean = count_clean(watch_table(i), pages);
    if (!tracking_harvest(&remembered.tracker, covered_span(i), watch_table(i))) {
      lose("tracking was lost when the kernel refused a scan");
    }
    faults += clean - count_clean(watch_table(i), pages);
  }
  return faults;
}

/* A client that reports its own writes need not report those that fill a new object. */
static bool is_written(PageRef home) {
  size_t pages = home.block->pages;
  bool written = pages == 1 ? *home.watch != WATCH_CLEAN : count_clean(home.watch, pages) != pages;
  return written || (is_manual() && home.block->young);
}

static void push_written_pages(PageRef home, Span part) {
  size_t end = (size_t)(part.end - home.start);
  for (size_t page = (size_t)(part.start - home.start) / PAGE; page * PAGE < end; page++) {
    size_t first = page;
    while (page * PAGE < end && home.watch[page] != WATCH_CLEAN) {
      page++;
    }
    if (page != first) {
      size_t words = (min_size(page * PAGE, end) - first * PAGE) / sizeof(void *);
      marker_push(parallel_leader(), (Work){home.start + first * PAGE, WORK_WORDS + words});
    }
  }
}

/* For a block that has marked objects. `part` starts in it, and is all that need be looked at. */
static void push_written(PageRef home, Span part) {
  size_t size = block_cell_size(home.block);
  GC_word descriptor = kind_descriptor(&kinds.all[home.block->kind], size);
  /* A client's report may name any address in the object. */
  if (block_is_large(home.block) && (descriptor & GC_DS_TAGS) == GC_DS_LENGTH && !is_manual()) {
    char *end = home.start + min_size(descriptor, size);
    push_written_pages(home, (Span){part.start, end < part.end ? end : part.end});
  } else {
    marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
  }
}

static void rescan_block(PageRef home, const Kind *kind, Rescan rescan) {
  bool unmarked = block_is_large(home.block)
                      ? !heap_is_marked(block_cell(home, 0))
                      : rescan == RESCAN_SURVIVORS && home.block->survivors == 0;
  if (!unmarked && (kind->procedural || is_written(home))) {
    push_written(home, (Span){home.start, home.start + (size_t)home.block->pages * PAGE});
  }
}

void remembered_push(Rescan rescan) {
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    const Kind *kind = &kinds.all[home.block->kind];
    if (kind->scanned && rescan != RESCAN_NONE) {
      rescan_block(home, kind, rescan);
    }
    if (unlikely(kind->uncollectable) ? rescan == RESCAN_NONE || home.block->young
                                      : unlikely(kind->scan_if_dead)) {
      marker_push_unmarked(parallel_leader(), home, kind->uncollectable);
      parallel_relieve(parallel_leader());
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
  bool later;
  uint64_t deadline;
  bool late;
} Arming;

static void set_watch(Span span, uint8_t value) {
  memset(heap_page(span.start).watch, value, (size_t)(span.end - span.start) / PAGE);
}

static bool is_watched(const Block *block) {
  return kinds.all[block->kind].scanned && !kinds.all[block->kind].procedural;
}

/* Pages that the plan has no room for stay written. */
static void flush(Arming *arming) {
  if (arming->span.start == NULL) {
    return;
  }
  Span *planned = arming->later ? array_push(&remembered.plan, sizeof *planned) : NULL;
  if (planned != NULL) {
    *planned = arming->span;
  } else if (!arming->later) {
    set_watch(arming->span, WATCH_CLEAN);
    remembered.failed |= !tracking_arm(&remembered.tracker, arming->span);
    arming->late = arming->deadline != 0 && os_now() >= arming->deadline;
  }
}

static bool can_join(const Arming *arming, const char *page) {
  if (page < arming->clean_end || page >= arming->span.start + LONGEST_ARMING * PAGE) {
    return false;
  }
  return page - arming->span.end <= BRIDGE * PAGE &&
         page - arming->clean_end <= (arming->later ? PLANNED_GAP * PAGE : 0);
}

static void arm_block(Arming *arming, PageRef home) {
  for (size_t page = 0; page < home.block->pages; page++) {
    char *start = home.start + page * PAGE;
    if (home.watch[page] == WATCH_CLEAN) {
      /* A plan would scan again all that it bridges. */
      arming->clean_end += arming->clean_end == start && !arming->later ? PAGE : 0;
    } else if (home.watch[page] == WATCH_HELD) {
      home.watch[page] = WATCH_WRITTEN;
    } else {
      if (!can_join(arming, start)) {
        flush(arming);
        arming->span.start = start;
      }
      arming->span.end = arming->clean_end = start + PAGE;
    }
  }
}

/* Scanning a page again costs less than a fault, so a block that is being filled stays unarmed. */
static bool will_lie_still(PageRef home) {
  size_t marked = block_count(home, heap.colour);
  return marked != 0 && !(home.block->young && sweep_would_list(home.block, marked));
}

static void arm(Arming arming, bool all) {
  if (!remembered_is_intact()) {
    return;
  }
  remembered.armed = true;
  remembered.failed = !cover_heap();
  PageRef home;
  for (BlockWalk walk = {0}; !remembered.failed && !arming.late && heap_walk(&walk, &home);) {
    if (is_watched(home.block) && (all || !is_written(home) || will_lie_still(home))) {
      arm_block(&arming, home);
    }
  }
  flush(&arming);
  if (remembered.failed) {
    remembered_is_intact();
  }
}

void remembered_arm_survivors(uint64_t deadline) {
  arm((Arming){.deadline = deadline}, false);
}

/* A client's own reports cost no system calls, and would race with a later change to the table. */
void remembered_plan(void) {
  arm((Arming){.later = !is_manual()}, true);
}

/* No block is freed while marking goes on. One that is made meanwhile may be missed, and stays
   written. */
static void push_before_arming(Span span) {
  const Range *range = space_find(&heap.pages.space, span.start);
  set_watch(span, WATCH_WRITTEN);
  for (char *at = span.start, *end; at < span.end; at = end) {
    PageRef home = cell_in_range(range, at).home;
    end = home.start != NULL ? home.start + (size_t)home.block->pages * PAGE : at + PAGE;
    Span part = {at, end < span.end ? end : span.end};
    if (home.start != NULL && is_watched(home.block)) {
      if (block_count(home, heap.colour) != 0) {
        push_written(home, part);
      }
      set_watch(part, WATCH_CLEAN);
    }
  }
}

/* Arming forgets what the program has written since the pause. So it reaches no further than what
   is pushed, and the marker must learn of the addresses that the heap has gained since. */
bool remembered_follow_plan(void) {
  if (remembered.plan.count == 0 || tracking_check(&remembered.tracker) != NULL) {
    remembered.plan.count = 0;
    return false;
  }
  Span span = ((Span *)remembered.plan.items)[--remembered.plan.count];
  span.start = (char *)align_up((uintptr_t)span.start, os_page_size());
  span.end = (char *)align_down((uintptr_t)span.end, os_page_size());
  if (span.start < span.end) {
    push_before_arming(span);
    remembered.failed |= !tracking_arm(&remembered.tracker, span);
    scan_refresh();
  }
  return true;
}

void remembered_disarm(char *start, size_t pages) {
  if (!remembered.armed || pages < WORTH_DISARMING) {
    return;
  }
  uint8_t *watch = heap_page(start).watch;
  if (count_clean(watch, pages) >= WORTH_DISARMING && remembered_is_intact()) {
    /* The end of the run may lie beyond what is covered. */
    pages = (size_t)((uint8_t *)memrchr(watch, WATCH_CLEAN, pages) - watch) + 1;
    memset(watch, WATCH_WRITTEN, pages);
    tracking_disarm(&remembered.tracker, (Span){start, start + pages * PAGE});
  }
}

void remembered_rest(void) {
  if (!remembered.armed || !remembered_is_intact()) {
    return;
  }
  call_all_written();
  for (size_t i = 0; i < heap.pages.space.count && remembered.covered[i] != 0; i++) {
    tracking_disarm(&remembered.tracker, covered_span(i));
  }
}

void remembered_after_fork(void) {
  remembered_is_intact();
}

void remembered_report(const void *address) {
  const Range *range = is_manual() ? space_find(&heap.pages.space, address) : NULL;
  if (range != NULL) {
    tracking_report(page_at(range, range_index(range, address)).watch);
  }
}
