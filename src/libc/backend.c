/* The other allocators' calls, served by Croft's. */
#include "libc/peers/backend.h"

#include "alloc/api/heap.h"
#include "alloc/api/owner.h"
#include "alloc/observe/stats.h"
#include "alloc/thread/gate.h"
#include "libc/abi.h"
#include "libc/mallctl/mallctl.h"
#include "libc/peers/common.h"
#include "libc/take.h"

void *backend_malloc(size_t size) {
  return alloc_malloc(size);
}

static NOINLINE void *allocate_zeroed(Heap *heap, size_t size, size_t alignment) {
  size = alloc_good_size(alloc_aligned_size(size, alignment));
  return peers_zero_from(take_plainly(heap, size, alignment, true), size);
}

/* A small block that is asked for by its class's size has no more. */
void *backend_allocate(Heap *heap, size_t size, size_t alignment, bool zeroed) {
  if (!zeroed) {
    return take_plainly(heap, size, alignment, false);
  }
  return likely(heap == NULL && size <= SLAB_MAX && alignment <= ALIGNMENT)
             ? alloc_zeroed(rounded_size(size))
             : allocate_zeroed(heap, size, alignment);
}

void backend_free(void *block) {
  alloc_free(block);
}

size_t backend_usable_size(const void *block) {
  return alloc_usable_size(block);
}

size_t backend_good_size(size_t size) {
  return alloc_good_size(size);
}

void *backend_resize(void *block, size_t size, size_t alignment) {
  return resize_plainly(block, size, alignment);
}

size_t backend_resize_in_place(void *block, size_t least, size_t most) {
  return alloc_resize_in_place(block, least, most);
}

/* Beyond the classes, sizes are a page apart. A block then changes in steps of a sixteenth or so,
   as it does below, so that growing by a little at a time copies a linear total. */
void *backend_refit(void *block, size_t size, size_t alignment) {
  size_t usable = alloc_usable_size(block);
  size_t most = size > CLASS_MAX ? align_up(size, (size_t)1 << (highest_bit(size) - 4)) : size;
  if (usable > SLAB_MAX && (usable < size || usable > most)) {
    usable = alloc_resize_in_place(block, most, most);
  }
  if (usable >= size && usable <= most) {
    return block;
  }
  if (usable <= CLASS_MAX || usable > most) {
    return peers_move(backend_allocate(heap_of(block), most, alignment, false), block, usable);
  }
  block = backend_resize(block, most, alignment); /* It may move without a copy. */
  if (block != NULL) {
    alloc_resize_in_place(block, most, most);
  }
  return block;
}

bool backend_owns(const void *pointer) {
  return heap_owns(pointer);
}

Heap *backend_heap_of(const void *block) {
  return heap_of(block);
}

Heap *backend_heap_create(void) {
  return heap_create();
}

void backend_heap_destroy(Heap *heap) {
  heap_destroy(heap);
}

void backend_heap_abandon(Heap *heap) {
  heap_abandon(heap);
}

bool backend_heap_walk(Heap *heap, croft_visitor *visit, void *context) {
  return heap_walk(heap, visit, context);
}

bool backend_arena(size_t field, Heap **heap) {
  size_t arena = field != 0 ? field - 1 : jemalloc_thread_arena;
  *heap = arena != 0 ? jemalloc_arena_heap(arena) : NULL;
  return *heap != NULL || field <= 1;
}

bool backend_is_malloc(void) {
  return malloc == own_malloc;
}

croft_stats backend_stats(void) {
  return stats_gather();
}

void backend_trim(size_t keep) {
  alloc_trim(keep, false);
}

void backend_flush_thread_cache(void) {
  gate_enter();
  if (local_has_cache() && local.depth == 1) {
    cache_flush(local.cache);
  }
  gate_leave();
}

size_t backend_thread_cache_size(void) {
  return local_has_cache() ? cache_bytes(local.cache) : 0;
}
