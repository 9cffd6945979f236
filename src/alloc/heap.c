#include "alloc/heap.h"

#include "alloc/alloc.h"
#include "alloc/mappings.h"
#include "alloc/obtain.h"
#include "alloc/threads.h"

#include <errno.h>
#include <string.h>

struct croft_heap {
  Arena arena;
  size_t limit;    /* anyone, atomically */
  size_t used;     /* anyone, atomically */
  Heap *next_idle; /* the heaps' lock */
};

Lock heaps_lock;

/* All under the lock. */
static Heap *idle_heaps;
static size_t end_id = SHARED_ARENAS_MAX + 1;
static uint32_t births;

size_t heaps_end_id(void) {
  return end_id;
}

Heap *heap_create(void) {
  threads_arena(); /* The secret must exist before the first block does. */
  lock_acquire(&heaps_lock);
  Heap *heap = idle_heaps;
  if (heap != NULL) {
    idle_heaps = heap->next_idle;
  } else if (end_id < ARENA_IDS && (heap = supply_record(sizeof *heap)) != NULL) {
    arena_init(&heap->arena, (ArenaId)end_id++);
  }
  if (heap != NULL) {
    /* Never zero, and new each time: headers that a destroyed heap left behind fit no other. */
    heap->arena.plot.fit.salt = ++births << 5 | ALIGNMENT;
  }
  lock_release(&heaps_lock);
  if (heap == NULL) {
    errno = ENOMEM;
  }
  return heap;
}

/* The heap's next mapping after `previous`, which starts as none. */
static Mapping next_mapping(const Heap *heap, Mapping previous) {
  do {
    previous = mappings_at_or_above((void *)((uintptr_t)previous.start + previous.size));
  } while (previous.start != NULL && previous.heap != heap->arena.plot.owner);
  return previous;
}

void heap_destroy(Heap *heap) {
  for (Mapping mapping = {0}; (mapping = next_mapping(heap, mapping)).start != NULL;) {
    mappings_destroy(mapping.start);
  }
  lock_acquire(&heaps_lock);
  lock_acquire(&heap->arena.lock);
  plot_abandon(&heap->arena.plot);
  heap->arena.slabs = (Slabs){.first_kind = KIND_PRIVATE};
  heap->arena.used = heap->used = heap->limit = 0;
  lock_release(&heap->arena.lock);
  heap->next_idle = idle_heaps;
  idle_heaps = heap;
  lock_release(&heaps_lock);
}

/* Returns the new total. `change` may be negative, modulo the word. */
static size_t add_used(Heap *heap, size_t change) {
  return os_single_threaded() ? heap->used += change
                              : __atomic_add_fetch(&heap->used, change, __ATOMIC_RELAXED);
}

/* A block that is about to replace one of `credit` bytes may exceed the limit by that much. */
static void *allocate(Heap *heap, size_t request, size_t alignment, bool zeroed, size_t credit) {
  size_t limit = load_relaxed(&heap->limit);
  limit = limit == 0 || limit + credit < limit ? SIZE_MAX : limit + credit;
  void *block = request <= limit ? obtain(&heap->arena, request, alignment, zeroed) : NULL;
  if (block != NULL) {
    Located located = locate(block, "malloc");
    if (add_used(heap, located_usable_size(located)) <= limit) {
      return block;
    }
    heap_free(block, located);
  }
  errno = ENOMEM;
  return NULL;
}

void *heap_allocate(Heap *heap, size_t request, size_t alignment, bool zeroed) {
  return allocate(heap, request, max_size(alignment, ALIGNMENT), zeroed, 0);
}

void heap_free(void *block, Located located) {
  add_used((Heap *)located.arena, -located_usable_size(located));
  relinquish(block, located);
}

void *heap_realloc(void *block, Located located, size_t request) {
  Heap *heap = (Heap *)located.arena;
  size_t usable = located_usable_size(located);
  int saved = errno;
  void *moved = request > usable && request < usable + usable / 8
                    ? allocate(heap, usable + usable / 8, ALIGNMENT, false, usable)
                    : NULL;
  moved = moved != NULL ? moved : allocate(heap, request, ALIGNMENT, false, usable);
  if (moved == NULL && request > usable) {
    return NULL;
  }
  errno = saved;
  if (moved == NULL) {
    return block;
  }
  memcpy(moved, block, min_size(usable, request));
  heap_free(block, located);
  return moved;
}

void heap_set_limit(Heap *heap, size_t limit) {
  store_relaxed(&heap->limit, limit);
}

size_t heap_used(const Heap *heap) {
  return load_relaxed(&heap->used);
}

bool heap_walk(Heap *heap, BlockVisitor *visit, void *context) {
  lock_acquire(&heap->arena.lock);
  bool going = walk_arena(&heap->arena, visit, context);
  for (Mapping mapping = {0}; going && (mapping = next_mapping(heap, mapping)).start != NULL;) {
    going = visit(mapping.start, mapping.size, context);
  }
  lock_release(&heap->arena.lock);
  return going;
}
