#include "alloc/api/owner.h"

#include "alloc/api/lookup.h"
#include "alloc/observe/watch.h"
#include "alloc/thread/gate.h"

bool heap_owns(const void *pointer) {
  const Range *range = range_of(pointer);
  if (range != NULL && entry_read(entry_in(range, pointer)).word != 0) {
    return true;
  }
  gate_enter();
  bool is_mapped = mapping_find(pointer) != NULL;
  gate_leave();
  return is_mapped;
}

Heap *heap_of(const void *block) {
  Found found = lookup(block, "heap_of");
  Heap *heap = found.form != FORM_FOREIGN && found.arena->is_private ? (Heap *)found.arena : NULL;
  return heap != load_relaxed(&watch.heap) ? heap : NULL;
}
