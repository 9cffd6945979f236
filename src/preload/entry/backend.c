/* The other allocators' calls, in terms of the hooks. A program may mix them with malloc and free.
 * jemalloc's arenas are ignored. */
#include "libc/peers/backend.h"

#include "libc/abi.h"
#include "libc/peers/common.h"
#include "os/dynamic_symbols.h"
#include "preload/entry/heaps.h"

void *backend_malloc(size_t size) {
  return hook_allocate(size, ROUTINE_MALLOC);
}

/* Up to its natural alignment, malloc will do for a block at least as large. */
static bool is_natural(size_t size, size_t alignment) {
  return alignment <= NATURAL_ALIGNMENT && (alignment == NATURAL_ALIGNMENT || alignment <= size);
}

void *backend_allocate(croft_heap *heap, size_t size, size_t alignment, bool zeroed) {
  void *block = NULL;
  if (is_natural(size, alignment)) {
    block = zeroed ? peers_zero_from(hook_allocate_zeroed(size), size) : backend_malloc(size);
  } else {
    block = hook_allocate_aligned(size, max_size(alignment, sizeof(void *)), ROUTINE_MALLOC);
    block = zeroed ? peers_zero_from(block, 0) : block;
  }
  return heaps_adopt(heap, block);
}

void backend_free(void *block) {
  if (block != NULL) {
    entry_release(block, FAMILY_MALLOC);
  }
}

size_t backend_usable_size(const void *block) {
  return block != NULL ? entry_usable_size(block) : 0;
}

/* A block may be no larger than was asked for. */
size_t backend_good_size(size_t size) {
  return size;
}

void *backend_resize(void *block, size_t size, size_t alignment) {
  return is_natural(size, alignment)
             ? entry_resize(block, max_size(size, 1))
             : peers_move(backend_allocate(heaps_find(block), size, alignment, false), block,
                          entry_usable_size(block));
}

void *backend_refit(void *block, size_t size, size_t alignment) {
  return backend_resize(block, size, alignment);
}

size_t backend_resize_in_place(void *block, UNUSED size_t least, UNUSED size_t most) {
  return entry_usable_size(block);
}

/* The hooks cannot tell, and every block from malloc is theirs. */
bool backend_owns(const void *pointer) {
  return pointer != NULL;
}

croft_heap *backend_heap_of(const void *block) {
  return heaps_find(block);
}

croft_heap *backend_heap_create(void) {
  return heaps_create();
}

void backend_heap_destroy(croft_heap *heap) {
  heaps_destroy(heap);
}

void backend_heap_abandon(croft_heap *heap) {
  heaps_abandon(heap);
}

bool backend_heap_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  return heaps_walk(heap, visit, context);
}

bool backend_arena(UNUSED size_t field, croft_heap **heap) {
  *heap = NULL;
  return true;
}

bool backend_is_malloc(void) {
  return true;
}

/* Those of the allocator beneath, which the inspectors that have a heap of their own pass by. */
croft_stats backend_stats(void) {
  __typeof__(mallinfo2) *ask = dynamic_symbols_next("mallinfo2");
  struct mallinfo2 figures = ask != NULL ? ask() : (struct mallinfo2){0};
  return (croft_stats){.in_use = figures.uordblks + figures.hblkhd,
                       .holes = excess_of(figures.fordblks, figures.keepcost),
                       .idle = figures.keepcost,
                       .held = figures.arena + figures.hblkhd};
}

void backend_trim(size_t keep) {
  malloc_trim(keep);
}

void backend_flush_thread_cache(void) {}

size_t backend_thread_cache_size(void) {
  return 0;
}
