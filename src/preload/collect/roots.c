/* A program that was written for malloc may keep a pointer anywhere: in its own mappings, in the
   loader's, in a thread's descriptor. So every mapping is a root. */
#include "gc/heap/heap.h"
#include "os/mappings.h"
#include "preload/collect/collect.h"

static GC_push_other_roots_proc earlier_hook; /* set once */

static void push(Span copy, void *unused) {
  (void)unused;
  GC_push_all_eager(copy.start, copy.end);
}

static void push_mapping(Span mapping, void *unused) {
  while (mapping.start < mapping.end) {
    Span own = collect_own_memory_in(mapping);
    if (mapping.start < own.start) {
      mappings_read((Span){mapping.start, own.start}, push, unused);
    }
    mapping.start = own.end;
  }
}

static void keep_blocks(bool of_every_kind) {
  BlockWalk walk = {0};
  for (PageRef home; heap_walk(&walk, &home);) {
    bool wanted = of_every_kind || home.block->kind == collect_kind;
    for (size_t i = 0; wanted && i < block_cells(home.block); i++) {
      Cell cell = block_cell(home, i * block_cell_size(home.block));
      if (state_is_allocated(*cell.state)) {
        GC_set_mark_bit(cell.start);
      }
    }
  }
}

static void push_mappings(void) {
  static bool complained;
  if (collect_find_libgc_client()) {
    keep_blocks(false);
  }
  if (!mappings_list(push_mapping, NULL)) {
    keep_blocks(true);
    if (!complained) {
      message("/proc/thread-self/maps cannot be read, so nothing is collected until it can");
      complained = true;
    }
  }
  if (earlier_hook != NULL) {
    earlier_hook();
  }
}

void collect_watch_mappings(void) {
  earlier_hook = GC_get_push_other_roots();
  GC_set_push_other_roots(push_mappings);
}
