#include "gc/cycle/rescan.h"

#include "gc/dirty/written.h"
#include "gc/mark/parallel.h"

/* A client's report may name any address in the object. */
static bool is_scanned_in_parts(const Block *block) {
  return block_is_large(block) && kind_is_watched(block->kind) && !dirty_is_manual();
}

void rescan_part(PageRef home, Span part) {
  if (block_count(home, heap.colour) != 0) {
    marker_push(parallel_leader(),
                is_scanned_in_parts(home.block)
                    ? (Work){part.start, WORK_PART + (size_t)(part.end - part.start)}
                    : (Work){home.start, WORK_BLOCK});
  }
}

static void push_written(PageRef home) {
  if (!is_scanned_in_parts(home.block)) {
    marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
    return;
  }
  for (size_t page = 0; page < home.block->pages; page++) {
    size_t first = page;
    while (page < home.block->pages && home.watch[page] != WATCH_CLEAN) {
      page++;
    }
    if (page != first) {
      rescan_part(home, (Span){home.start + first * PAGE, home.start + page * PAGE});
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
  if (!unmarked && (kind->procedural || dirty_is_written(home))) {
    push_written(home);
  }
}

/* A fork may have caught another thread making a block, of which there is then only the tail. */
static bool is_in_a_block(const Block *page) {
  return (page - (page->size_class == CLASS_TAIL ? page->pages : 0))->size_class != CLASS_NONE;
}

/* Passes over clean pages without looking at their blocks. No page of a procedural one is clean. */
static void rescan_range(const Range *range, Rescan rescan) {
  const uint8_t *watch = range->table[TABLE_WATCH];
  const Block *blocks = range->table[TABLE_BLOCKS];
  bool trusted = !dirty_is_manual();
  for (size_t index = 0, end = range->size / PAGE; index < end;) {
    if (trusted && index + 8 <= end && dirty_count_clean(watch + index, 8) == 8) {
      index += 8;
    } else if ((trusted && watch[index] == WATCH_CLEAN) || !is_in_a_block(&blocks[index])) {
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

void rescan_push(Rescan rescan) {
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
