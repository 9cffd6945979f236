/* The functions of croft.h that handle blocks, in terms of the hooks. They stand in for those of
 * libcroft and libcroft-prefixed alike. */
#include "libc/peers/common.h"
#include "preload/entry/heaps.h"

#include <errno.h>

static COLD void *refuse(int error) {
  errno = error;
  return NULL;
}

static void release(void *block) {
  if (block != NULL) {
    entry_release(block, FAMILY_MALLOC);
  }
}

static void *allocate_zeroed(size_t count, size_t size) {
  size_t total;
  return __builtin_mul_overflow(count, size, &total) ? refuse(ENOMEM) : hook_allocate_zeroed(total);
}

static void *allocate_aligned(size_t alignment, size_t size) {
  return is_power_of_two(alignment)
             ? hook_allocate_aligned(size, max_size(alignment, 16), ROUTINE_ALIGNED_ALLOC)
             : refuse(EINVAL);
}

void *croft_malloc(size_t size) {
  return hook_allocate(size, ROUTINE_MALLOC);
}

void *croft_calloc(size_t count, size_t size) {
  return allocate_zeroed(count, size);
}

void *croft_aligned_alloc(size_t alignment, size_t size) {
  return allocate_aligned(alignment, size);
}

void *croft_realloc(void *block, size_t size) {
  return block == NULL ? hook_allocate(size, ROUTINE_REALLOC)
                       : entry_resize(block, max_size(size, 1));
}

void *croft_aligned_calloc(size_t alignment, size_t count, size_t size) {
  return is_power_of_two(alignment)
             ? backend_allocate(NULL, peers_product(count, size), max_size(alignment, 16), true)
             : refuse(EINVAL);
}

void *croft_aligned_realloc(void *block, size_t alignment, size_t size) {
  return block == NULL || !is_power_of_two(alignment)
             ? allocate_aligned(alignment, size)
             : backend_resize(block, size, max_size(alignment, 16));
}

void croft_free(void *block) {
  release(block);
}

void croft_free_sized(void *block, size_t size) {
  (void)size;
  release(block);
}

void croft_free_aligned_sized(void *block, size_t alignment, size_t size) {
  (void)alignment, (void)size;
  release(block);
}

size_t croft_usable_size(const void *block) {
  return block == NULL ? 0 : entry_usable_size(block);
}

/* A block may be no larger than was asked for. */
size_t croft_good_size(size_t size) {
  return size;
}

croft_heap *croft_heap_create(void) {
  return heaps_create();
}

void croft_heap_destroy(croft_heap *heap) {
  if (heap != NULL) {
    heaps_destroy(heap);
  }
}

void *croft_heap_malloc(croft_heap *heap, size_t size) {
  return heaps_adopt(heap, hook_allocate(size, ROUTINE_MALLOC));
}

void *croft_heap_calloc(croft_heap *heap, size_t count, size_t size) {
  return heaps_adopt(heap, allocate_zeroed(count, size));
}

void *croft_heap_aligned_alloc(croft_heap *heap, size_t alignment, size_t size) {
  return heaps_adopt(heap, allocate_aligned(alignment, size));
}

size_t croft_heap_used(const croft_heap *heap) {
  return heaps_used(heap);
}

void croft_heap_set_limit(croft_heap *heap, size_t limit) {
  heaps_set_limit(heap, limit);
}

bool croft_heap_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  return heaps_walk(heap, visit, context);
}
