#include "gc/heap/large.h"

#include <string.h>

/* A smaller object is not worth moving out of a stray word's way. */
#define LEAST_BLACKLISTED (64 * KIB)

static void clear_stale(TakenPages extent, char *end) {
  end = extent.stale_end < end ? extent.stale_end : end;
  if (extent.stale_start < end) {
    memset(extent.stale_start, 0, (size_t)(end - extent.stale_start));
  }
}

static void set_large_size(PageRef home, size_t size, unsigned colour) {
  home.block->slack = (uint16_t)((pages_for(size) * PAGE - size) / GRANULE);
  store_release(home.states,
                state_with_colour(kind_young_state(&kinds.all[home.block->kind], size), colour));
  __atomic_thread_fence(__ATOMIC_RELEASE); /* before any pointer to it is stored */
}

/* No collection looks at the pages until they are in a block. */
void *large_take(size_t size, size_t alignment, unsigned size_class, unsigned kind, bool clear) {
  ASSERT(heap_is_locked() && size_class >= CLASS_LARGE && size <= LARGEST_OBJECT);
  size = align_up(max_size(size, 1), GRANULE);
  bool avoid_blacklisted = size >= LEAST_BLACKLISTED && size_class != CLASS_LARGE_NEAR;
  size_t taken = max_size(pages_for(size), heap_least_run(kind));
  TakenPages extent = heap_take_large(taken, alignment, avoid_blacklisted);
  if (extent.start == NULL) {
    return NULL;
  }
  heap_count(pages_for(size) * PAGE, 0);
  clear |= kinds.all[kind].cleared;
  /* Until it is a block, a short unwatched object would pass for a gap that can be protected. */
  if (clear && (kind_is_watched(kind) || pages_for(size) >= UNPROTECTED_GAP)) {
    heap_unlock();
    clear_stale(extent, extent.start + size);
    heap_lock();
  } else if (clear) {
    clear_stale(extent, extent.start + size);
  }
  PageRef home = heap_page(extent.start);
  block_format(home, pages_for(size), size_class, kind, heap.sweep);
  set_large_size(home, size, COLOUR_YOUNG);
  if (taken > pages_for(size)) {
    heap_give(extent.start + pages_for(size) * PAGE, taken - pages_for(size));
  }
  return extent.start;
}

static bool lengthen(PageRef home, size_t size) {
  size_t pages = home.block->pages;
  size_t added = pages_for(size) - pages;
  TakenPages extent = heap_take_at(home.start + pages * PAGE, added);
  if (extent.start == NULL) {
    return false;
  }
  if (kinds.all[home.block->kind].cleared) {
    clear_stale(extent, home.start + size);
  }
  block_lengthen(home, pages + added);
  heap_count(added * PAGE, 0);
  return true;
}

bool large_resize(Cell object, size_t size) {
  ASSERT(heap_is_locked() && heap.phase == PHASE_IDLE && size % GRANULE == 0);
  PageRef home = object.home;
  size_t old_size = block_cell_size(home.block);
  size_t old_pages = home.block->pages;
  if (pages_for(size) > old_pages && !lengthen(home, size)) {
    return false;
  }
  if (size > old_size && kinds.all[home.block->kind].cleared) {
    memset(home.start + old_size, 0, min_size(size, old_pages * PAGE) - old_size);
  }
  if (pages_for(size) < old_pages) {
    home.block->pages = (uint32_t)pages_for(size);
    heap_give(home.start + pages_for(size) * PAGE, old_pages - pages_for(size));
    heap_count(0, (old_pages - pages_for(size)) * PAGE);
  }
  /* As if it had moved, which ends any promise to point near its start. */
  store_release(&home.block->size_class, CLASS_LARGE);
  set_large_size(home, size, *object.state & COLOUR_MASK);
  return true;
}
