/* The croft_ entry points. */
#include "croft/croft.h"

#include "alloc/alloc.h"
#include "alloc/heap.h"
#include "alloc/stats.h"
#include "os/options.h"

#include <errno.h>
#include <string.h>

OS_CONSTRUCTOR(start) {
  alloc_start(environment);
}

static void *fail(int error) {
  errno = error;
  return NULL;
}

const char *croft_version(void) {
  return CROFT_VERSION;
}

void *croft_malloc(size_t size) {
  return alloc_malloc(size);
}

void *croft_calloc(size_t count, size_t size) {
  return alloc_calloc(count, size);
}

void *croft_realloc(void *block, size_t size) {
  return alloc_realloc(block, size);
}

void *croft_aligned_alloc(size_t alignment, size_t size) {
  return is_power_of_two(alignment) ? alloc_aligned(alignment, size) : fail(EINVAL);
}

void croft_free(void *block) {
  alloc_free(block);
}

/* The size goes unused: it need not name the block's class, and the table that does is needed
   anyway to check the pointer. */
void croft_free_sized(void *block, size_t size) {
  (void)size;
  alloc_free(block);
}

void croft_free_aligned_sized(void *block, size_t alignment, size_t size) {
  (void)alignment, (void)size;
  alloc_free(block);
}

size_t croft_usable_size(const void *block) {
  return alloc_usable_size(block);
}

size_t croft_good_size(size_t size) {
  return alloc_good_size(size);
}

size_t croft_trim(size_t keep) {
  return alloc_trim(keep);
}

void croft_verify(void) {
  walk_verify_all();
}

bool croft_set_option(const char *name, const char *value) {
  return options_set(name, value);
}

bool croft_get_option(const char *name, char *value, size_t capacity) {
  return options_get(name, value, capacity);
}

void croft_get_stats(croft_stats *stats, size_t size) {
  croft_stats all = stats_gather();
  memset(stats, 0, size);
  memcpy(stats, &all, min_size(size, sizeof all));
}

void croft_print_stats(int descriptor) {
  stats_print(descriptor);
}

croft_heap *croft_heap_create(void) {
  return heap_create();
}

void croft_heap_destroy(croft_heap *heap) {
  if (heap != NULL) {
    heap_destroy(heap);
  }
}

void *croft_heap_malloc(croft_heap *heap, size_t size) {
  return heap_allocate(heap, size, ALIGNMENT, false);
}

void *croft_heap_calloc(croft_heap *heap, size_t count, size_t size) {
  size_t total = 0;
  return __builtin_mul_overflow(count, size, &total) ? fail(ENOMEM)
                                                     : heap_allocate(heap, total, ALIGNMENT, true);
}

void *croft_heap_aligned_alloc(croft_heap *heap, size_t alignment, size_t size) {
  return is_power_of_two(alignment) ? heap_allocate(heap, size, alignment, false) : fail(EINVAL);
}

size_t croft_heap_used(const croft_heap *heap) {
  return heap_used(heap);
}

void croft_heap_set_limit(croft_heap *heap, size_t limit) {
  heap_set_limit(heap, limit);
}

bool croft_heap_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  return heap_walk(heap, visit, context);
}
