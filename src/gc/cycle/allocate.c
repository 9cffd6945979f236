#include "gc/cycle/allocate.h"

#include "gc/cycle/collect.h"
#include "gc/cycle/remembered.h"
#include "gc/heap/verify.h"
#include "gc/weak/finalizers.h"
#include "os/options.h"

#include <string.h>

/* Nothing larger can be mapped, and sums of such sizes cannot overflow. */
#define LARGEST_OBJECT (MAX_PAGES * PAGE)

/* A smaller object is not worth moving out of a stray word's way. */
#define WORTH_SHUNNING (64 * KIB)

/* Cells that a list holds: enough that the call costs little for each, and few enough that they
   are still in the cache when they are used. */
#define LIST_BYTES (4 * KIB)

/* The second full collection reclaims what the first one's finalizers have let go. */
enum { LAST_RESORTS = 2 };

typedef struct Order {
  size_t request; /* what the client asked for */
  size_t size;    /* with any padding */
  size_t alignment;
  unsigned kind;
  unsigned size_class;
  void **list; /* where a list of cells goes, or NULL for one cell */
} Order;

/* Whether spare cells that look allocated would be noticed. */
static bool goes_singly(unsigned kind) {
  return kinds.all[kind].uncollectable || kinds.all[kind].disclaim != NULL || GC_find_leak ||
         options.gc_stress != 0;
}

static inline void *take_small(CellCache *cache, const Order *order) {
  if (order->list == NULL) {
    return cache_take(cache, order->kind, order->size_class, goes_singly(order->kind));
  }
  size_t bytes = options.gc_stress != 0 ? LIST_BYTES / 16 : LIST_BYTES;
  void *list = cache_take_list(cache, order->kind, order->size_class, bytes);
  *order->list = list;
  return list;
}

static size_t pages_for(size_t size) {
  return align_up(size, PAGE) / PAGE;
}

static void clear_stale(Grant grant, char *end) {
  end = grant.stale_end < end ? grant.stale_end : end;
  if (grant.stale_start < end) {
    memset(grant.stale_start, 0, (size_t)(end - grant.stale_start));
  }
}

static void set_large_size(PageRef home, size_t size, unsigned colour) {
  home.block->slack = (uint16_t)((pages_for(size) * PAGE - size) / GRANULE);
  store_release(home.states,
                state_with_colour(kind_young_state(&kinds.all[home.block->kind], size), colour));
  __atomic_thread_fence(__ATOMIC_RELEASE); /* before any pointer to it is stored */
}

/* Lets go of the lock while it clears the pages, which no collection looks at until they are in a
   block. */
static void *take_large(const Order *order) {
  size_t size = align_up(max_size(order->size, 1), GRANULE);
  bool shun = size >= WORTH_SHUNNING && order->size_class != CLASS_LARGE_NEAR;
  Grant grant = heap_take_large(pages_for(size), order->alignment, shun);
  if (grant.start == NULL) {
    return NULL;
  }
  store_relaxed(&heap.allocated, heap.allocated + pages_for(size) * PAGE);
  if (kinds.all[order->kind].cleared || order->list != NULL) {
    heap_unlock();
    clear_stale(grant, grant.start + size);
    heap_lock();
  }
  PageRef home = heap_page(grant.start);
  block_format(home, pages_for(size), order->size_class, order->kind, heap.sweep);
  set_large_size(home, size, COLOUR_YOUNG);
  if (order->list != NULL) {
    *order->list = grant.start;
  }
  return grant.start;
}

static void *take_locked(CellCache *cache, const Order *order) {
  if (order->size_class >= CLASS_LARGE) {
    return take_large(order);
  }
  void *cell = NULL;
  while ((cell = take_small(cache, order)) == NULL &&
         cache_refill(cache, order->kind, order->size_class)) {
  }
  return cell;
}

static COLD void *give_up(const Order *order) {
  if (order->list != NULL) {
    *order->list = NULL;
    return NULL;
  }
  if (heap_lock_depth == 0 && order->size <= LARGEST_OBJECT) {
    settings_warn("GC Warning: Out of memory, with a heap of %lu MiB\n", heap.size / MIB);
  }
  return load_relaxed(&GC_oom_fn)(order->request);
}

static NOINLINE void *fulfil_from_heap(const Order *order) {
  if (order->size > LARGEST_OBJECT) {
    return give_up(order);
  }
  size_t large = order->size_class >= CLASS_LARGE ? order->size : 0;
  bool may_collect = heap_lock_depth == 0;
  if (may_collect) {
    finalizers_notify();
  }
  for (size_t failures = 0;; may_collect = false) {
    heap_lock();
    if (heap.phase == PHASE_PAUSED) {
      settings_abort("a mark procedure or a hook allocated while the world was stopped");
    }
    CellCache *cache = mutator_cache();
    cache_report(cache);
    cycle_count_allocation();
    bool due = may_collect && GC_dont_gc == 0 && cycle_advance(large, false);
    void *object = due ? NULL : take_locked(cache, order);
    heap_unlock();
    if (object != NULL) {
      return object;
    }
    if (due) {
      collect(REASON_DUE, large, settings.stop);
    } else if (failures++ >= LAST_RESORTS + GC_max_retries || !collect(REASON_EXHAUSTED, 0, NULL)) {
      return give_up(order);
    }
  }
}

ALWAYS_INLINE void *fulfil(const Order *order) {
  Mutator *self = mutator_active;
  if (likely(self != NULL && order->size_class < CLASS_LARGE && options.gc_stress == 0)) {
    world_defer(&self->thread);
    void *cell = take_small(&self->cache, order);
    __asm__ volatile("" : "+r"(cell));
    world_allow(&self->thread);
    if (likely(cell != NULL)) {
      return cell;
    }
  }
  return fulfil_from_heap(order);
}

static size_t padded(size_t size) {
  return min_size(size, LARGEST_OBJECT + 1) + classes.padding;
}

static unsigned class_for(size_t size) {
  return size <= LARGEST_CELL ? class_of_size(size) : CLASS_LARGE;
}

static inline Order order_of(size_t size, unsigned kind) {
  collector_start();
  return (Order){size, padded(size), GRANULE, kind, class_for(padded(size)), NULL};
}

void *allocate_slowly(size_t size, unsigned kind) {
  Order order = order_of(size, kind);
  return fulfil(&order);
}

void *allocate_held_near(size_t size, unsigned kind) {
  if (size < LARGEST_CELL) {
    return allocate(size, kind);
  }
  Order order = order_of(size, kind);
  order.size_class = CLASS_LARGE_NEAR;
  return fulfil_from_heap(&order);
}

/* Blocks start on a page, so a cell is aligned if its size is a multiple of the alignment. */
void *allocate_aligned(size_t size, size_t alignment, unsigned kind) {
  Order order = order_of(size, kind);
  order.alignment = alignment;
  while (order.size_class < CLASS_LARGE &&
         (alignment > PAGE || classes.all[order.size_class].size % alignment != 0)) {
    order.size_class++;
  }
  if (alignment > LARGEST_OBJECT) {
    order.size = alignment;
  }
  return fulfil(&order);
}

void allocate_list(size_t size, unsigned kind, void **result) {
  collector_start();
  Order order = {size, size, GRANULE, kind, class_for(size), result};
  fulfil(&order);
  remembered_report(result);
}

static void free_locked(Cell cell) {
  Block *block = cell.home.block;
  size_t size = block_cell_size(block);
  store_relaxed(&heap.freed, heap.freed + size);
  verify_exempt((Span){cell.start, cell.start + size});
  if (heap.phase == PHASE_MARKING || heap.phase == PHASE_PAUSED) {
    cycle_free_later(cell);
  } else if (block_is_large(block)) {
    store_relaxed(cell.state, STATE_FREE);
    heap_give(cell.start, block->pages);
    cycle_trim();
  } else {
    /* If this thread has more than it can use, the others get all of it in one go. */
    cache_release_freed(&mutator_cache()->bins[block->kind][block->size_class]);
    cache_release_cell(cell);
  }
}

static bool free_to_cache(Mutator *self, void *object) {
  world_defer(&self->thread);
  Cell cell = heap_object(object);
  bool kept = cell.start == object && load_acquire(&heap.phase) == PHASE_IDLE &&
              !block_is_large(cell.home.block) && cache_keep(&self->cache, cell);
  world_allow(&self->thread);
  return kept;
}

void allocate_free(void *object) {
  Mutator *self = mutator_active;
  if (object == NULL || (self != NULL && !options.gc_check && free_to_cache(self, object))) {
    return;
  }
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

static bool lengthen(PageRef home, size_t size) {
  size_t pages = home.block->pages;
  size_t added = pages_for(size) - pages;
  if (heap_lock_depth == 1 && GC_dont_gc == 0 && cycle_advance(added * PAGE, false)) {
    return false; /* let the allocation collect */
  }
  Grant grant = heap_take_at(home.start + pages * PAGE, added);
  if (grant.start == NULL) {
    return false;
  }
  if (kinds.all[home.block->kind].cleared) {
    clear_stale(grant, home.start + size);
  }
  block_lengthen(home, pages + added);
  store_relaxed(&heap.allocated, heap.allocated + added * PAGE);
  return true;
}

static bool resize_large(Cell cell, size_t size) {
  PageRef home = cell.home;
  heap_lock();
  size_t old_size = block_cell_size(home.block);
  size_t old_pages = home.block->pages;
  bool done = heap.phase == PHASE_IDLE && (pages_for(size) <= old_pages || lengthen(home, size));
  if (done && size > old_size && kinds.all[home.block->kind].cleared) {
    memset(home.start + old_size, 0, min_size(size, old_pages * PAGE) - old_size);
  }
  if (done && pages_for(size) < old_pages) {
    home.block->pages = (uint32_t)pages_for(size);
    heap_give(home.start + pages_for(size) * PAGE, old_pages - pages_for(size));
    store_relaxed(&heap.freed, heap.freed + (old_pages - pages_for(size)) * PAGE);
    cycle_trim();
  }
  if (done) {
    /* As if it had moved, which ends any promise to point near its start. */
    store_release(&home.block->size_class, CLASS_LARGE);
    set_large_size(home, size, *cell.state & COLOUR_MASK);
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
  } else if (resize_in_place(cell, padded(size))) {
    size_t end = min_size(old_size, block_cell_size(cell.home.block));
    if (kinds.all[kind].cleared && size < end) {
      memset(cell.start + size, 0, end - size);
    }
    return object;
  }
  void *moved = allocate(size, kind);
  if (moved != NULL) {
    memcpy(moved, object, min_size(size, old_size));
    allocate_free(object);
  }
  return moved;
}
