#include "gc/mark/mark_stack.h"

#include <string.h>

static bool overflow; /* any marker, atomically */

void marker_make_room(Marker *marker) {
  size_t depth = marker_depth(marker);
  if (depth != 0 && marker->bottom != marker->stack.items) {
    memmove(marker->stack.items, marker->bottom, depth * sizeof(Work));
  }
  if (!array_reserve(&marker->stack, (depth + depth / 2 + 4 * MARK_STACK_ROOM) * sizeof(Work))) {
    if (marker->stack.items == NULL) {
      settings_abort("there is no memory for a mark stack");
    }
    size_t most = marker->stack.bytes / sizeof(Work) / 2;
    if (depth > most) {
      store_relaxed(&overflow, true);
      depth = most;
    }
  }
  marker->bottom = marker->stack.items;
  marker->top = marker->bottom + depth;
  marker->limit = marker->bottom + marker->stack.bytes / sizeof(Work) - MARK_STACK_ROOM;
}

void marker_push_unmarked(Marker *marker, PageRef home, bool mark) {
  size_t size = block_cell_size(home.block);
  for (size_t offset = 0, end = block_cells(home.block) * size; offset < end; offset += size) {
    Cell cell = block_cell(home, offset);
    unsigned state = load_relaxed(cell.state);
    if (state_is_allocated(state) && !heap_is_marked(cell)) {
      if (mark) {
        store_relaxed(cell.state, state_with_colour(state, heap.colour));
      }
      marker_push_contents(marker, cell);
    }
  }
}

void marker_queue_call(Array *calls, ProcedureCall call) {
  ProcedureCall *queued = array_push(calls, sizeof *queued);
  if (queued != NULL) {
    *queued = call;
  } else {
    store_relaxed(&overflow, true);
  }
}

bool marker_take_overflow(void) {
  return __atomic_exchange_n(&overflow, false, __ATOMIC_RELAXED);
}

void marker_reset(Marker *marker) {
  marker->calls.count = 0;
  array_trim(&marker->calls, 0);
  array_trim(&marker->stack, 0);
  marker->bottom = marker->top = marker->limit = marker->stack.items;
  marker_make_room(marker);
}
