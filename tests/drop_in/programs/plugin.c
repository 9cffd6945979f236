/* A plug-in that holds libcroft-prefixed.a. */
#include "croft/croft.h"

#include <stdlib.h>
#include <string.h>

static void *until_the_end;

void work(size_t bytes);
const char *keep(const char *text);

/* It frees all that it allocates. */
void work(size_t bytes) {
  croft_heap *heap = croft_heap_create();
  void *chain = NULL;
  for (size_t made = 0, size = 8; made < bytes; made += size, size = size * 5 % 30011 + 8) {
    void **block = memset(croft_heap_malloc(size % 4 == 0 ? heap : NULL, size), 1, size);
    *block = chain;
    chain = block;
  }
  for (void *next; chain != NULL; chain = next) {
    next = *(void **)chain;
    croft_free(chain);
  }
  croft_heap_destroy(heap);
}

const char *keep(const char *text) {
  return strcpy(croft_malloc(strlen(text) + 1), text);
}

__attribute__((constructor(101))) static void begin(void) {
  until_the_end = croft_malloc(100);
}

__attribute__((destructor(101))) static void end(void) {
  croft_free(memset(until_the_end, 1, 100));
}
