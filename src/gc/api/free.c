/* The calls of allocate.h that free and resize. */
#include "gc/api/allocate.h"

#include "gc/cycle/concurrent.h"
#include "gc/cycle/reclaim.h"
#include "gc/cycle/trigger.h"
#include "gc/heap/large.h"
#include "gc/heap/verify.h"
#include "os/options.h"

#include <string.h>

static void free_locked(Cell cell) {
  Block *block = cell.home.block;
  size_t size = block_cell_size(block);
  heap_count(0, size);
  verify_exempt((Span){cell.start, cell.start + size});
  if (heap.phase == PHASE_MARKING || heap.phase == PHASE_PAUSED) {
    concurrent_free(cell);
  } else if (block_is_large(block) && heap.phase == PHASE_SWEEPING && block->swept != heap.sweep) {
    /* Its pages may still be protected, so it is left to the sweep. */
    store_relaxed(cell.state, STATE_WITHHELD);
    store_relaxed(&block->young, true);
  } else if (block_is_large(block)) {
    cache_release_cell(cell);
    reclaim_settle();
  } else {
    /* If this thread has more than it can use, the others get all of it in one go. */
    cache_release_freed(&mutator_cache()->bins[block->kind][block->size_class]);
    cache_release_cell(cell);
  }
}

/* Only the first granule of a cell has a state, so one that is allocated proves an object's start.
 */
ALWAYS_INLINE bool free_to_cache(Mutator *self, void *object) {
  const Range *range = space_find(&heap.pages.space, object);
  if (unlikely(range == NULL || (uintptr_t)object % GRANULE != 0)) {
    return false;
  }
  uint8_t *state =
      (uint8_t *)range->table[TABLE_STATES] + ((uintptr_t)object - range->base) / GRANULE;
  Block *block = (Block *)range->table[TABLE_BLOCKS] + range_index(range, object);
  world_defer(&self->thread);
  bool kept = state_is_allocated(load_relaxed(state)) && load_acquire(&heap.phase) == PHASE_IDLE;
  if (likely(kept)) {
    block -= block->size_class == CLASS_TAIL ? block->pages : 0;
    kept = !block_is_large(block) && cache_keep(&self->cache, object, state, block);
  }
  world_allow(&self->thread);
  return kept;
}

static NOINLINE void free_to_heap(void *object) {
  heap_lock();
  Cell cell = heap_object(object);
  if (cell.start == object) {
    free_locked(cell);
  }
  heap_unlock();
  if (cell.start != object) {
    settings_warn("GC Warning: GC_free(%p): not an object, or freed already\n", (GC_word)object);
  }
}

void allocate_free(void *object) {
  Mutator *self = mutator_active;
  if (cell_sampling_is_on()) {
    cell_sampling_remove(object);
  }
  if (object != NULL && (self == NULL || options.gc_check || !free_to_cache(self, object))) {
    free_to_heap(object);
  }
}

/* If growing makes a collection due, an allocation is left to make it. */
static bool resize_large(Cell cell, size_t size) {
  heap_lock();
  size_t added = size - min_size(size, (size_t)cell.home.block->pages * PAGE);
  bool done = heap.phase == PHASE_IDLE &&
              (added == 0 || heap_lock_depth != 1 || !trigger_advance(added, false)) &&
              large_resize(cell, size);
  if (done) {
    reclaim_settle();
  }
  heap_unlock();
  return done;
}

static bool resize_in_place(Cell cell, size_t size) {
  size_t old_size = block_cell_size(cell.home.block);
  if (block_is_large(cell.home.block)) {
    return size > LARGEST_CELL && size <= LARGEST_OBJECT &&
           resize_large(cell, align_up(size, GRANULE));
  }
  return size <= old_size && (size >= old_size / 2 || old_size == GRANULE);
}

static void *sample_afresh(Cell cell, size_t old_size) {
  size_t size = block_cell_size(cell.home.block);
  if (size != old_size) {
    cell_sampling_remove(cell.start);
    cell_sampling_note(NULL, cell.start, size);
  }
  return cell.start;
}

void *allocate_resize(void *object, size_t size) {
  Cell cell = heap_object(object);
  if (cell.start != object) {
    settings_warn("GC Warning: GC_realloc(%p): not an object, or freed already\n", (GC_word)object);
    return NULL;
  }
  unsigned kind = cell.home.block->kind;
  size_t old_size = block_cell_size(cell.home.block);
  /* A typed object's descriptor is at its end, so its successor is scanned in full instead. */
  if (kind >= KIND_TYPED) {
    kind = KIND_NORMAL;
  } else if (resize_in_place(cell, size_with_padding(size))) {
    size_t end = min_size(old_size, block_cell_size(cell.home.block));
    if (kinds.all[kind].cleared && size < end) {
      memset(cell.start + size, 0, end - size);
    }
    return cell_sampling_is_on() ? sample_afresh(cell, old_size) : object;
  }
  void *moved = allocate(size, kind);
  if (moved != NULL) {
    memcpy(moved, object, min_size(size, old_size));
    allocate_free(object);
  }
  return moved;
}
