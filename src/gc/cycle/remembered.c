#include "gc/cycle/remembered.h"

#include "gc/heap/sweep.h"
#include "gc/mark/parallel.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/protection.h"

#include <string.h>

enum {
  /* Written, and not to be armed at the end of this pause. */
  WATCH_HELD = WATCH_CLEAN + 1,
  /* Arming this many clean pages again costs less than a second system call. */
  BRIDGE = 32,
  /* Disarming fewer pages costs as much as their faults. */
  WORTH_DISARMING = 4,
  /* The most pages in one call, which then takes about 0.1 ms. */
  LONGEST_ARMING = 4096,
  /* Each protected stretch takes two mappings. With the handler's, this many stay below the usual
     limit and leave the program some. The last third are kept for long ones, and what is left
     unprotected is scanned in the pauses. */
  MOST_PROTECTED = 21000,
  LONG_STRETCH = 16,
};

static const char NO_MAPPINGS[] =
    "the kernel refused to protect pages; vm.max_map_count may be too low";

static struct {
  Tracker tracker;
  const char *obstacle;       /* once set, for good; but see remembered_retry */
  size_t covered[MAX_RANGES]; /* bytes of each range */
  bool armed;                 /* some page may be clean */
  bool resting;               /* pages from `rested` on may still be armed */
  BlockWalk rested;
  /* Between pauses, the marker's alone, as is `covered`. */
  size_t stretches; /* that this pass has armed */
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

static void disarm_all(void) {
  for (size_t i = 0; i < heap.pages.space.count && remembered.covered[i] != 0; i++) {
    tracking_disarm(&remembered.tracker, covered_span(i));
  }
  remembered.resting = false;
}

static void lose(const char *why) {
  remembered.obstacle = why;
  remembered.failed = remembered.resting = false;
  if (remembered.tracker.source == TRACKING_PROTECTION) {
    disarm_all();
  }
  tracking_close(&remembered.tracker);
  call_all_written();
  memset(remembered.covered, 0, sizeof remembered.covered);
}

bool remembered_is_intact(void) {
  const char *why = tracking_check(&remembered.tracker);
  if (why == NULL && remembered.failed) {
    why = remembered.tracker.source == TRACKING_PROTECTION
              ? NO_MAPPINGS
              : "tracking was lost when the kernel refused to arm the heap";
  }
  if (why != NULL) {
    lose(why);
  }
  return remembered.tracker.source != TRACKING_NONE;
}

TrackingSource remembered_source(void) {
  if (remembered.tracker.source != TRACKING_NONE) {
    return remembered.tracker.source;
  }
  if (settings.manual_tracking && settings.incremental) {
    return TRACKING_MANUAL;
  }
  return options.gc_tracking == CHOICE_PROTECT && !settings.protection_forbidden
             ? TRACKING_PROTECTION
             : TRACKING_KERNEL;
}

const char *remembered_obstacle(void) {
  if (options.gc_tracking == CHOICE_OFF) {
    return "gc_tracking is off";
  }
  if (settings.incremental_forbidden && options.gc_tracking != CHOICE_ON) {
    return "GC_DISABLE_INCREMENTAL is set";
  }
  if (remembered_source() == TRACKING_PROTECTION && settings_pause_target() == 0) {
    return "page protection serves only short pauses";
  }
  return GC_find_leak ? "leaks are being looked for" : remembered.obstacle;
}

const char *remembered_open(void) {
  if (remembered_obstacle() == NULL && remembered.tracker.source == TRACKING_NONE) {
    remembered.obstacle =
        tracking_open(&remembered.tracker, remembered_source(), options.gc_tracking == CHOICE_ON);
  }
  return remembered_obstacle();
}

void remembered_retry(void) {
  if (remembered.obstacle == NO_MAPPINGS) {
    remembered.obstacle = NULL;
  }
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

/* Only a large object that is scanned from end to end can be scanned in parts. A client's report
   may name any address in the object. */
static size_t divisible_length(PageRef home) {
  size_t size = block_cell_size(home.block);
  GC_word descriptor = kind_descriptor(&kinds.all[home.block->kind], size);
  bool divisible =
      block_is_large(home.block) && (descriptor & GC_DS_TAGS) == GC_DS_LENGTH && !is_manual();
  return divisible ? min_size(descriptor, size) : 0;
}

void remembered_push_part(PageRef home, Span part) {
  if (block_count(home, heap.colour) == 0) {
    return;
  }
  size_t length = divisible_length(home);
  size_t end = min_size(length, (size_t)(part.end - home.start));
  size_t start = (size_t)(part.start - home.start);
  if (length == 0) {
    marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
  } else if (start < end) {
    marker_push(parallel_leader(), (Work){part.start, WORK_WORDS + (end - start) / sizeof(void *)});
  }
}

static void push_written(PageRef home) {
  if (!block_is_large(home.block) || divisible_length(home) == 0) {
    marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
    return;
  }
  for (size_t page = 0; page < home.block->pages; page++) {
    size_t first = page;
    while (page < home.block->pages && home.watch[page] != WATCH_CLEAN) {
      page++;
    }
    if (page != first) {
      remembered_push_part(home, (Span){home.start + first * PAGE, home.start + page * PAGE});
    }
  }
}

static void rescan_block(PageRef home, Rescan rescan) {
  const Kind *kind = &kinds.all[home.block->kind];
  if (!kind->scanned) {
    return;
  }
  bool unmarked = block_is_large(home.block)
                      ? !heap_is_marked(block_cell(home, 0))
                      : rescan == RESCAN_SURVIVORS && home.block->survivors == 0;
  if (!unmarked && (kind->procedural || is_written(home))) {
    push_written(home);
  }
}

/* Passes over clean pages without looking at their blocks. No page of a procedural one is clean. */
static void rescan_range(const Range *range, Rescan rescan) {
  const uint8_t *watch = range->table[TABLE_WATCH];
  const Block *blocks = range->table[TABLE_BLOCKS];
  bool trusted = !is_manual();
  for (size_t index = 0, end = range->size / PAGE; index < end;) {
    if (trusted && index + 8 <= end && count_clean(watch + index, 8) == 8) {
      index += 8;
    } else if ((trusted && watch[index] == WATCH_CLEAN) || blocks[index].size_class == CLASS_NONE) {
      index++;
    } else {
      index -= blocks[index].size_class == CLASS_TAIL ? blocks[index].pages : 0;
      rescan_block(page_at(range, index), rescan);
      index += blocks[index].pages;
    }
  }
}

static bool has_unconditional_roots(void) {
  bool any = heap.has_uncollectable;
  for (size_t kind = 0; kind < kinds.count; kind++) {
    any |= kinds.all[kind].scan_if_dead;
  }
  return any;
}

void remembered_push(Rescan rescan) {
  for (size_t i = 0; rescan != RESCAN_NONE && i < heap.pages.space.count; i++) {
    rescan_range(&heap.pages.space.ranges[i], rescan);
  }
  if (!has_unconditional_roots()) {
    return;
  }
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    const Kind *kind = &kinds.all[home.block->kind];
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

static size_t cover(size_t number) {
  const Range *range = &heap.pages.space.ranges[number];
  size_t size = load_acquire(&range->size);
  Span added = {covered_span(number).end, (char *)range->base + size};
  if (added.start < added.end) {
    remembered.failed |= !tracking_cover(&remembered.tracker, added);
    remembered.covered[number] = size;
  }
  return size;
}

/* Gathers neighbouring pages into one call. */
typedef struct Arming {
  Span span;
  char *clean_end; /* the pages from span.end to here are clean already */
  uint64_t deadline;
  bool late;
} Arming;

static void set_watch(Span span, uint8_t value) {
  memset(heap_page(span.start).watch, value, (size_t)(span.end - span.start) / PAGE);
}

static void flush(Arming *arming) {
  if (arming->span.start != NULL) {
    set_watch(arming->span, WATCH_CLEAN);
    remembered.failed |= !tracking_arm(&remembered.tracker, arming->span);
    arming->late = arming->deadline != 0 && os_now() >= arming->deadline;
  }
}

static bool can_join(const Arming *arming, const char *page) {
  return page == arming->clean_end && page < arming->span.start + LONGEST_ARMING * PAGE &&
         page - arming->span.end <= BRIDGE * PAGE;
}

static void arm_block(Arming *arming, PageRef home) {
  for (size_t page = 0; page < home.block->pages; page++) {
    char *start = home.start + page * PAGE;
    if (home.watch[page] == WATCH_CLEAN) {
      arming->clean_end += arming->clean_end == start ? PAGE : 0;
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
  return marked != 0 && !(home.block->young && sweep_would_list(home.block, marked, true));
}

static void arm(Arming arming, bool all) {
  if (!remembered_is_intact()) {
    return;
  }
  remembered.armed = true;
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    cover(i);
  }
  PageRef home;
  for (BlockWalk walk = {0}; !remembered.failed && !arming.late && heap_walk(&walk, &home);) {
    if (remembered_watches(home.block) && (all || !is_written(home) || will_lie_still(home))) {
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

static WatchedRegion find_region(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  if (range == NULL) {
    return (WatchedRegion){0};
  }
  char *base = (char *)range->base;
  return (WatchedRegion){{base, base + load_acquire(&range->size)}, range->table[TABLE_WATCH]};
}

/* A client's own reports cost no system calls, and would race with a later change to the table. */
bool remembered_go_concurrent(void) {
  ASSERT(heap.phase == PHASE_PAUSED && !remembered.resting);
  if (is_manual()) {
    arm((Arming){0}, true);
    return false;
  }
  if (remembered.tracker.source == TRACKING_PROTECTION) {
    protection_start(find_region, settings.executable);
  }
  remembered.armed = true;
  return true;
}

void remembered_begin_pass(void) {
  remembered.stretches = 0;
  protection_narrow_steps();
}

bool remembered_can_rearm(void) {
  return remembered.tracker.source != TRACKING_NONE && !remembered.failed &&
         tracking_check(&remembered.tracker) == NULL;
}

size_t remembered_look(size_t range, size_t first, size_t end) {
  end = min_size(end, cover(range) / PAGE);
  char *base = covered_span(range).start;
  if (remembered.tracker.source == TRACKING_KERNEL) {
    Span span = {base + first * PAGE, base + end * PAGE};
    remembered.failed |= !tracking_harvest(&remembered.tracker, span, watch_table(range) + first);
  }
  return end;
}

static bool has_mappings_for(size_t pages) {
  size_t most = pages >= LONG_STRETCH ? MOST_PROTECTED : MOST_PROTECTED / 3 * 2;
  bool enough = remembered.tracker.source != TRACKING_PROTECTION || remembered.stretches < most;
  remembered.stretches += enough;
  return enough;
}

bool remembered_rearm(Span span, uint8_t *before) {
  uint8_t *watch = heap_page(span.start).watch;
  size_t pages = (size_t)(span.end - span.start) / PAGE;
  if (remembered.failed || !has_mappings_for(pages) || count_clean(watch, pages) == pages) {
    return false;
  }
  remembered.failed = !tracking_rearm(&remembered.tracker, span, watch, before);
  return !remembered.failed;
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

void remembered_begin_rest(void) {
  if (remembered.armed && remembered_is_intact()) {
    call_all_written();
    remembered.resting = true;
    remembered.rested = (BlockWalk){0};
  }
}

void remembered_rest(void) {
  remembered_begin_rest();
  if (remembered.resting && remembered_is_intact()) {
    disarm_all();
  }
}

bool remembered_rest_a_little(void) {
  BlockWalk *at = &remembered.rested;
  if (!remembered.resting || !remembered_is_intact()) {
    return false;
  }
  Span rest = covered_span(at->range);
  rest.start += at->index * PAGE;
  size_t size = min_size((size_t)(rest.end - rest.start), HUGE_PAGE);
  /* A whole range can be unprotected even if the process may have no more mappings. */
  if (size != 0 && !tracking_disarm(&remembered.tracker, (Span){rest.start, rest.start + size})) {
    disarm_all();
    return false;
  }
  *at = size != 0 ? (BlockWalk){at->range, at->index + size / PAGE} : (BlockWalk){at->range + 1, 0};
  return remembered.resting = at->range < heap.pages.space.count;
}

/* A child that wants short pauses, such as a server's worker, starts tracking afresh. */
void remembered_after_fork(void) {
  if (remembered.tracker.source == TRACKING_PROTECTION) {
    protection_after_fork();
    remembered_rest();
  } else if (remembered.tracker.source == TRACKING_KERNEL && !remembered_is_intact() &&
             settings_pause_target() != 0) {
    remembered.obstacle = NULL;
  }
}

void remembered_report(const void *address) {
  const Range *range = is_manual() ? space_find(&heap.pages.space, address) : NULL;
  if (range != NULL) {
    tracking_report(page_at(range, range_index(range, address)).watch);
  }
}
