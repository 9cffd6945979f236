#include "gc/dirty/written.h"

#include <string.h>

size_t dirty_count_clean(const uint8_t *watch, size_t pages) {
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

size_t dirty_harvest(void) {
  ASSERT(heap.phase == PHASE_PAUSED);
  if (!dirty_is_intact() || !dirty.armed) {
    return 0;
  }
  size_t faults = 0;
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    size_t pages = dirty.covered[i] / PAGE;
    size_t clean = dirty_count_clean(dirty_table(i), pages);
    dirty_require(tracking_harvest(&dirty.tracker, dirty_covered(i), dirty_table(i)));
    faults += clean - dirty_count_clean(dirty_table(i), pages);
  }
  if (dirty.may_be_pinned) {
    dirty_require_unpinned(true);
  }
  dirty_is_intact();
  return faults;
}

/* A client that reports its own writes need not report those that fill a new object. */
bool dirty_is_written(PageRef home) {
  size_t pages = home.block->pages;
  bool written =
      pages == 1 ? *home.watch != WATCH_CLEAN : dirty_count_clean(home.watch, pages) != pages;
  return written || (dirty_is_manual() && home.block->young);
}

void dirty_note_stack(const uintptr_t *words, size_t count) {
  if (!settings.manual_tracking && !dirty_is_manual()) {
    return;
  }
  for (size_t i = 0; i < count; i++) {
    Cell cell = heap_object((void *)load_relaxed(&words[i]));
    if (cell.start != NULL) {
      *cell.home.watch = WATCH_HELD;
    }
  }
}

void dirty_report(const void *address) {
  const Range *range = dirty_is_manual() ? space_find(&heap.pages.space, address) : NULL;
  if (range != NULL) {
    tracking_report(page_at(range, range_index(range, address)).watch);
  }
}
