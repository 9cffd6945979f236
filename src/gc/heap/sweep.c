#include "gc/heap/sweep.h"

#include "gc/heap/idle.h"
#include "os/options.h"
#include "os/probe.h"

#include <string.h>

/* A block with less than one cell in so many free costs more to search than it saves. Under write
   tracking, filling it also costs a fault and a rescan. */
enum { PARTIAL_DIVISOR = 16, TRACKED_PARTIAL_DIVISOR = 4 };

/* Emptied blocks are looked for when this much has been freed for each that must be looked at, and
   at least this. */
enum { FREED_PER_BLOCK = PAGE / 8, LEAST_FREED = 256 * KIB };

enum { POISON = 0xdb };

static UNSCANNED struct {
  BlockWalk walk;
  Census census;
  Span emptied; /* neighbouring blocks that are about to be given back as one */
  size_t leaks;
  SweepOptions how;
} sweep;

void sweep_begin(SweepOptions how) {
  ASSERT(heap.phase == PHASE_PAUSED);
  memset(&sweep, 0, sizeof sweep);
  sweep.how = how;
  idle_hold();
  heap.sweep++;
  heap.released = 0;
  heap_forget_lists();
}

bool sweep_would_list(const Block *block, size_t survivors, bool tracked) {
  size_t cells = block_cells(block);
  return (cells - survivors) * (tracked ? TRACKED_PARTIAL_DIVISOR : PARTIAL_DIVISOR) >= cells;
}

static void report_leak(Cell cell, size_t size) {
  char description[256];
  char line[sizeof description + 64];
  if (libgc_describe_object != NULL) {
    libgc_describe_object(cell.start, description, sizeof description);
  } else {
    text_format(description, sizeof description, "%zu bytes", size);
  }
  text_write(
      settings.log_descriptor, line,
      text_format(line, sizeof line, "croft: leaked object at %p (%s)\n", cell.start, description));
  sweep.leaks++;
}

/* The only time that the collector touches a dead object. */
static COLD void visit_dead(PageRef home, const Kind *kind) {
  size_t size = block_cell_size(home.block);
  for (size_t offset = 0, end = block_cells(home.block) * size; offset < end; offset += size) {
    Cell cell = block_cell(home, offset);
    if (!state_is_allocated(*cell.state) || heap_is_marked(cell)) {
      continue;
    }
    if (GC_find_leak) {
      report_leak(cell, size);
    } else if (kind->disclaim != NULL && kind->disclaim(cell.start) != 0) {
      *cell.state = state_with_colour(*cell.state, heap.colour);
    } else if (options.gc_stress != 0) {
      memset(cell.start, POISON, size);
    }
  }
}

static void give_back_emptied(void) {
  size_t pages = (size_t)(sweep.emptied.end - sweep.emptied.start) / PAGE;
  if (pages != 0) {
    heap_give(sweep.emptied.start, pages);
  }
  sweep.emptied = (Span){0};
}

static void release(PageRef home) {
  if (home.start != sweep.emptied.end) {
    give_back_emptied();
    sweep.emptied.start = home.start;
  }
  sweep.emptied.end = home.start + (size_t)home.block->pages * PAGE;
}

static void sweep_block(PageRef home) {
  Block *block = home.block;
  const Kind *kind = &kinds.all[block->kind];
  bool large = block_is_large(block);
  size_t survivors = large ? 1 : block->survivors;
  if (!sweep.how.minor || block->young) {
    if (unlikely(kind->disclaim != NULL || GC_find_leak || options.gc_stress != 0)) {
      visit_dead(home, kind);
      sweep.census.disclaimed |= kind->disclaim != NULL;
    }
    survivors = block_keep_only(home, heap.colour);
  }
  if (survivors == 0) {
    release(home);
    return;
  }
  block->young = false;
  block->swept = heap.sweep;
  block->owner = OWNER_NONE;
  *(kind->scanned ? &sweep.census.scanned : &sweep.census.plain) +=
      survivors * block_cell_size(block);
  sweep.census.occupied += (size_t)block->pages * PAGE;
  sweep.census.procedural |= kind->procedural;
  if (!large) {
    block->survivors = (uint16_t)survivors;
    if (sweep.how.exhaustive ? survivors < block_cells(block)
                             : sweep_would_list(block, survivors, sweep.how.tracked)) {
      heap_list(home);
      sweep.census.occupied -= (block_cells(block) - survivors) * block_cell_size(block);
    }
  }
}

bool sweep_some(size_t pages, Census *census) {
  ASSERT(heap_is_locked() && heap.phase == PHASE_SWEEPING);
  PageRef home;
  bool more = true;
  for (size_t done = 0; done < pages && (more = heap_walk(&sweep.walk, &home)); done++) {
    if (home.block->swept != heap.sweep) {
      sweep_block(home);
    }
  }
  give_back_emptied();
  if (more) {
    return false;
  }
  if (sweep.leaks != 0) {
    char line[64];
    text_write(settings.log_descriptor, line,
               text_format(line, sizeof line, "croft: found %zu leaked objects\n", sweep.leaks));
  }
  *census = sweep.census;
  return true;
}

static void release_empty_blocks(unsigned kind, unsigned size_class) {
  for (uint32_t link = heap_unlist(kind, size_class, SIZE_MAX); link != 0;) {
    PageRef home = heap_page_of_link(link);
    link = home.block->next;
    if (home.block->young && block_is_empty(home)) {
      heap_give(home.start, home.block->pages);
    } else {
      heap_list(home);
    }
  }
}

void sweep_freed(void) {
  ASSERT(heap_is_locked() && heap.phase == PHASE_IDLE);
  if (heap.released < max_size(heap.listed * FREED_PER_BLOCK, LEAST_FREED)) {
    return;
  }
  heap.released = 0;
  for (unsigned kind = 0; kind < MAX_KINDS; kind++) {
    for (unsigned size_class = 1; kinds_exists(kind) && size_class < CLASS_COUNT; size_class++) {
      release_empty_blocks(kind, size_class);
    }
  }
}
