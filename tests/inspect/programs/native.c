/* A client of croft.h, which is linked with each form of the library. */
#include "scenario.h"

#include <croft/croft.h>
#include <errno.h>

static FRAME void lose_native(void) {
  *(volatile char *)croft_malloc(1000) = 1;
  *(volatile char *)croft_calloc(2, 100) = 1;
  *(volatile char *)croft_realloc(croft_malloc(1), 30) = 1;
  *(volatile char *)croft_aligned_alloc(256, 4) = 1;
  croft_free_sized(croft_malloc(50), 50);
  STAY();
}

static FRAME void lose_in_heap(void) {
  croft_heap *kept = croft_heap_create(), *destroyed = croft_heap_create();
  *(volatile char *)croft_heap_malloc(kept, 7000) = 1;
  *(volatile char *)croft_heap_malloc(destroyed, 500) = 1;
  croft_heap_destroy(destroyed);
  STAY();
}

static bool count_block(void *block, size_t size, void *count) {
  free(malloc(size));
  ++*(int *)count;
  return block != NULL;
}

static void heap_contract(void) {
  croft_heap *heap = croft_heap_create();
  char *first = croft_heap_calloc(heap, 10, 10), *second = croft_heap_aligned_alloc(heap, 512, 64);
  REQUIRE(first[99] == 0 && (size_t)second % 512 == 0);
  first = croft_realloc(strcpy(first, "kept"), 5000);
  REQUIRE(strcmp(first, "kept") == 0);
  REQUIRE(croft_heap_used(heap) == croft_usable_size(first) + croft_usable_size(second));
  int count = 0;
  REQUIRE(croft_heap_walk(heap, count_block, &count) && count == 2);
  croft_heap_set_limit(heap, 8000);
  REQUIRE(croft_heap_malloc(heap, 4000) == NULL && errno == ENOMEM);
  REQUIRE(croft_realloc(first, 9000) == NULL);
  croft_free(first);
  REQUIRE(croft_heap_used(heap) == croft_usable_size(second));
  REQUIRE(croft_heap_malloc(heap, 4000) != NULL);
  croft_heap_destroy(heap);
}

static void overflow_in_heap(void) {
  croft_heap *heap = croft_heap_create();
  ((volatile char *)croft_heap_malloc(heap, 13))[13] = 1;
  croft_heap_destroy(heap);
}

SCENARIOS(SCENARIO(lose_native), SCENARIO(lose_in_heap), SCENARIO(heap_contract),
          SCENARIO(overflow_in_heap))
