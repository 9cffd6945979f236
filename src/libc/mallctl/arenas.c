/* The arenas that a program creates through mallctl. Each is a croft_heap. */
#include "libc/mallctl/mallctl.h"

/* Anyone, atomically, so that a fork has no lock to care for. */
static croft_heap *heaps[JEMALLOC_ARENAS_MAX];
static size_t highest;

size_t jemalloc_arena_count(void) {
  return load_relaxed(&highest) + 1;
}

croft_heap *jemalloc_arena_heap(size_t arena) {
  return arena < JEMALLOC_ARENAS_MAX ? load_acquire(&heaps[arena]) : NULL;
}

static void raise_highest(size_t arena) {
  size_t seen = load_relaxed(&highest);
  while (seen < arena && !__atomic_compare_exchange_n(&highest, &seen, arena, true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

size_t jemalloc_arena_create(void) {
  croft_heap *heap = croft_heap_create();
  for (size_t arena = 1; heap != NULL && arena < JEMALLOC_ARENAS_MAX; arena++) {
    croft_heap *vacant = NULL;
    if (__atomic_compare_exchange_n(&heaps[arena], &vacant, heap, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED)) {
      raise_highest(arena);
      return arena;
    }
  }
  croft_heap_destroy(heap);
  return 0;
}

static void replace(size_t arena, croft_heap *heap) {
  croft_heap_destroy(__atomic_exchange_n(&heaps[arena], heap, __ATOMIC_ACQ_REL));
}

bool jemalloc_arena_reset(size_t arena) {
  croft_heap *fresh = jemalloc_arena_heap(arena) == NULL ? NULL : croft_heap_create();
  if (fresh != NULL) {
    replace(arena, fresh);
  }
  return fresh != NULL;
}

bool jemalloc_arena_destroy(size_t arena) {
  bool exists = jemalloc_arena_heap(arena) != NULL;
  if (exists) {
    replace(arena, NULL);
  }
  return exists;
}
