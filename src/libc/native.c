/* The croft_ entry points that handle no blocks. */
#include "croft/croft.h"

#include "alloc/api/alloc.h"
#include "alloc/api/heap.h"
#include "alloc/life/start.h"
#include "alloc/observe/stats.h"
#include "alloc/purge/upkeep.h"
#include "os/options.h"

#include <string.h>

OS_CONSTRUCTOR(start) {
  alloc_start(environment);
  pthread_atfork(NULL, alloc_free_deferred, NULL);
}

const char *croft_version(void) {
  return CROFT_VERSION;
}

bool croft_set_option(const char *name, const char *value) {
  bool is_valid = options_set(name, value);
  upkeep_reconsider();
  background_reconsider();
  return is_valid;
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

size_t croft_heap_used(const croft_heap *heap) {
  return heap_used(heap);
}

void croft_heap_set_limit(croft_heap *heap, size_t limit) {
  heap_set_limit(heap, limit);
}
