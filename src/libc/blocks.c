/* The croft_ entry points that handle blocks, for ordinary builds. */
#include "libc/blocks.h"

ALWAYS_INLINE void *take(Heap *heap, size_t size, size_t alignment, bool zeroed) {
  return take_plainly(heap, size, alignment, zeroed);
}

ALWAYS_INLINE void give(void *block) {
  alloc_free(block);
}

ALWAYS_INLINE void *resize(void *block, size_t size, size_t alignment) {
  return resize_plainly(block, size, alignment);
}

size_t croft_usable_size(const void *block) {
  return alloc_usable_size(block);
}

size_t croft_good_size(size_t size) {
  return alloc_good_size(size);
}

void croft_heap_destroy(croft_heap *heap) {
  if (heap != NULL) {
    heap_destroy(heap);
  }
}

bool croft_heap_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  return heap_walk(heap, visit, context);
}

void croft_verify(void) {
  verify_all();
}

size_t croft_trim(size_t keep) {
  return alloc_trim(keep, true);
}
