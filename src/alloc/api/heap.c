#include "alloc/api/heap.h"

#include "alloc/arena/mapping.h"
#include "alloc/arena/metadata.h"
#include "alloc/arena/slab.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"

#include <errno.h>

/* More than one, so that the emptied heaps stay a fraction of the abandoned ones. */
enum { SWEPT_A_CREATION = 4 };

/* A queue. No `free` looks whether it has emptied a heap, since that would cost them all. */
static struct {
  Lock lock; /* inside the gate, with no other */
  Heap *first, *last;
  size_t count; /* anyone may read it */
} abandoned;

Heap *heap_create(void) {
  registry_attach();
  heap_sweep(SWEPT_A_CREATION);
  gate_enter();
  Heap *heap = key_secret != 0 ? metadata_take(sizeof *heap) : NULL;
  if (heap != NULL) {
    *heap = (Heap){0};
    for (size_t i = 0; i < HEAP_CACHES; i++) {
      heap->caches[i] = (Cache *)&no_cache;
    }
    if (!arena_add_private(&heap->arena,
                           local_has_cache() ? local.cache->choice.arena->home : arena_shared(0))) {
      give_block(heap);
      heap = NULL;
    }
  }
  gate_leave();
  if (heap == NULL) {
    errno = ENOMEM;
  }
  return heap;
}

void heap_destroy(Heap *heap) {
  Arena *arena = &heap->arena;
  gate_enter();
  for (size_t i = 0; i < HEAP_CACHES; i++) {
    if (heap->caches[i] != &no_cache) {
      registry_destroy(heap->caches[i]);
    }
  }
  size_t bytes = arena->slab_bytes + arena->out;
  while (arena->mappings != NULL) {
    mapping_destroy(arena->mappings);
  }
  give_whole_arena(arena);
  arena_remove_private(arena);
  give_block(heap);
  gate_leave();
  upkeep_after_miss(bytes, false);
}

static void enqueue(Heap *heap) {
  lock_acquire(&abandoned.lock);
  *(abandoned.count != 0 ? &abandoned.last->next_abandoned : &abandoned.first) = heap;
  abandoned.last = heap;
  counter_add(&abandoned.count, 1);
  lock_release(&abandoned.lock);
}

static Heap *dequeue(void) {
  lock_acquire(&abandoned.lock);
  Heap *heap = abandoned.count != 0 ? abandoned.first : NULL;
  if (heap != NULL) {
    abandoned.first = heap->next_abandoned;
    counter_add(&abandoned.count, SIZE_MAX);
  }
  lock_release(&abandoned.lock);
  return heap;
}

/* A thread that frees a block is done with the heap once it has released the arena's lock. */
static void destroy_or_enqueue(Heap *heap) {
  arena_lock(&heap->arena);
  bool is_empty = heap->arena.out == 0;
  arena_unlock(&heap->arena);
  is_empty ? heap_destroy(heap) : enqueue(heap);
}

void heap_abandon(Heap *heap) {
  gate_enter();
  __atomic_add_fetch(&heap->walkers, 1,
                     __ATOMIC_SEQ_CST); /* which keeps its blocks out of caches */
  heap_set_limit(heap, 0);
  destroy_or_enqueue(heap);
  gate_leave();
}

/* A thread that is inside the gate already may hold an arena's lock. */
void heap_sweep(size_t most) {
  most = local.depth == 0 ? min_size(most, load_relaxed(&abandoned.count)) : 0;
  if (most != 0) {
    gate_enter();
    for (Heap *heap; most-- != 0 && (heap = dequeue()) != NULL;) {
      destroy_or_enqueue(heap);
    }
    gate_leave();
  }
}

size_t heap_used(const Heap *heap) {
  size_t cached = 0;
  for (size_t i = 0; i < HEAP_CACHES; i++) {
    const Cache *cache = load_acquire(&heap->caches[i]);
    cached += cache != &no_cache ? cache_bytes(cache) : 0;
  }
  return excess_of(load_relaxed(&heap->arena.out), cached);
}

void heap_set_limit(Heap *heap, size_t limit) {
  gate_enter();
  arena_lock(&heap->arena);
  store_relaxed(&heap->arena.limit, limit);
  arena_unlock(&heap->arena);
  heap_cache_drain(heap);
  gate_leave();
}

/* A block with its key is in a cache: it was freed as that was drained, or it could not be. */
static bool walk_list(PageId list, BlockVisitor *visit, void *context) {
  bool going = true;
  for (PageId id = list; going && id != 0; id = page_list_next(list, id)) {
    const Page *page = page_at(id);
    if (page->size_class == CLASS_UNCACHED) {
      going = (page->size <= CLASS_MAX && key_is_set(page_address(id))) ||
              visit(page_address(id), page->size, context);
      continue;
    }
    ClassInfo info = class_info[page->size_class];
    for (size_t i = 0; going && i < info.blocks; i++) {
      char *block = page_address(id) + i * info.size;
      if (!slab_block_is_free(page, i) && !key_is_set(block)) {
        going = visit(block, info.size, context);
      }
    }
  }
  return going;
}

bool heap_walk(Heap *heap, BlockVisitor *visit, void *context) {
  Arena *arena = &heap->arena;
  registry_attach();
  gate_enter();
  __atomic_add_fetch(&heap->walkers, 1, __ATOMIC_SEQ_CST);
  heap_cache_drain(heap);
  arena_lock(arena);
  bool going = walk_list(arena->full, visit, context);
  for (SizeClass size_class = 1; going && size_class < SLAB_CLASSES_END; size_class++) {
    going = walk_list(arena->classes[size_class].partial, visit, context);
  }
  for (Mapping *mapping = arena->mappings; going && mapping != NULL; mapping = mapping->next) {
    going = visit(mapping_block(mapping), mapping->size, context);
  }
  arena_unlock(arena);
  __atomic_sub_fetch(&heap->walkers, 1, __ATOMIC_SEQ_CST);
  gate_leave();
  return going;
}
