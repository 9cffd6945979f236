/* A heap for one request: limited, inspected, and thrown away whole. */
#include <croft/croft.h>

#include <stdio.h>

static bool count_block(void *block, size_t usable_size, void *count) {
  (void)block, (void)usable_size;
  ++*(size_t *)count;
  return true;
}

int main(void) {
  croft_heap *heap = croft_heap_create();
  if (heap == NULL) {
    return 1;
  }
  croft_heap_set_limit(heap, 64 * 1024);

  size_t granted = 0;
  while (croft_heap_malloc(heap, 64) != NULL) {
    granted++;
  }
  size_t seen = 0;
  croft_heap_walk(heap, count_block, &seen);
  printf("refused after %zu blocks; the walk saw %zu\n", granted, seen);

  croft_heap_destroy(heap);
  return 0;
}
