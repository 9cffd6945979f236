#include "gc/cycle/preclean.h"

#include "gc/cycle/rescan.h"
#include "gc/dirty/arm.h"
#include "gc/mark/scan.h"
#include "os/memory.h"
#include "os/tracking.h"

enum {
  /* Pages that a step looks at. As the same aligned stretch, a huge page is armed without a split.
   */
  STEP_PAGES = HUGE_PAGE / PAGE,
};

static struct { size_t range, index; /* where the pass has got to */ } preclean;

void preclean_begin(void) {
  preclean.range = preclean.index = 0;
  arm_begin_pass();
}

/* No block is freed while marking goes on. One that is made meanwhile may be missed, and stays
   written. */
static PageRef block_at(const Range *range, size_t index) {
  return cell_in_range(range, page_at(range, index).start).home;
}

static size_t index_after(const Range *range, PageRef home) {
  return range_index(range, home.start) + home.block->pages;
}

/* Pushing comes before scanning, so these pages are read only after they have been armed. */
static void push_written(const Range *range, size_t first, size_t end, const uint8_t *before) {
  for (size_t index = first; index < end; index++) {
    PageRef home = before[index - first] != WATCH_CLEAN ? block_at(range, index) : (PageRef){0};
    if (home.start == NULL || !kind_is_watched(home.block->kind)) {
      continue;
    }
    size_t last = index;
    size_t limit = min_size(index_after(range, home), end);
    while (last + 1 < limit &&
           (!block_is_large(home.block) || before[last + 1 - first] != WATCH_CLEAN)) {
      last++;
    }
    rescan_part(home, (Span){page_at(range, index).start, page_at(range, last + 1).start});
    index = last;
  }
}

static void clean(const Range *range, size_t first, size_t end) {
  first = align_up(first, os_page_size() / PAGE);
  end = align_down(end, os_page_size() / PAGE);
  uint8_t before[STEP_PAGES];
  if (first < end &&
      arm_again((Span){page_at(range, first).start, page_at(range, end).start}, before)) {
    push_written(range, first, end, before);
  }
}

/* Whether the pages between two watched blocks may be armed with them. The kernel would fault for
   each, whereas protection is lifted from many at once. The gap is looked at only now, after the
   block that ends it: see UNPROTECTED_GAP. */
static bool can_bridge(const Range *range, size_t first, size_t end) {
  if (first != end && (end - first >= UNPROTECTED_GAP || dirty_source() != TRACKING_PROTECTION)) {
    return false;
  }
  while (first < end && block_at(range, first).start == NULL) {
    first++;
  }
  return first == end;
}

static void clean_watched(const Range *range, size_t index, size_t end) {
  Run stretch = {index, index};
  for (size_t next; index < end; index = next) {
    PageRef home = block_at(range, index);
    next = home.start != NULL ? min_size(index_after(range, home), end) : index + 1;
    if (home.start != NULL && kind_is_watched(home.block->kind)) {
      if (run_length(stretch) == 0 || !can_bridge(range, stretch.end, index)) {
        clean(range, stretch.first, stretch.end);
        stretch.first = index;
      }
      stretch.end = next;
    }
  }
  clean(range, stretch.first, stretch.end);
}

bool preclean_has_ended(void) {
  return preclean.range >= load_acquire(&heap.pages.space.count);
}

bool preclean_step(void) {
  const Space *space = &heap.pages.space;
  if (preclean_has_ended() || !arm_can_go_on()) {
    preclean.range = MAX_RANGES;
    return false;
  }
  size_t end = arm_look(preclean.range, preclean.index, preclean.index + STEP_PAGES);
  clean_watched(&space->ranges[preclean.range], preclean.index, end);
  /* Arming has forgotten writes of addresses that the heap may have gained since the last pause. */
  scan_refresh();
  bool last = end < preclean.index + STEP_PAGES;
  preclean.index = last ? 0 : end;
  preclean.range += last;
  return true;
}
