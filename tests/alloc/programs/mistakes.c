/* mistakes WHICH: uses the annotated build rightly, or makes one mistake. */
#include <croft/croft.h>

#include <stdio.h>
#include <string.h>

static bool read_block(void *block, size_t size, void *sum) {
  *(size_t *)sum += size + (size_t)((char *)block)[size - 1];
  return true;
}

static size_t behave(void) {
  size_t sum = 0;
  croft_heap *heap = croft_heap_create();
  for (size_t size = 1; size < 40000000; size *= 7) {
    char *block = croft_realloc(memset(croft_malloc(size), 1, size), size + 9);
    sum += (size_t)block[size - 1] + croft_usable_size(block);
    croft_free(block);
    sum += *(char *)croft_heap_calloc(heap, size, 1) == 0;
  }
  croft_heap_walk(heap, read_block, &sum);
  croft_heap_destroy(heap);
  croft_trim(0);
  croft_verify();
  return sum;
}

int main(int argc, char **argv) {
  const char *mistake = argc > 1 ? argv[1] : "none";
  if (strcmp(mistake, "none") == 0) {
    printf("%zu\n", behave());
  }
  volatile char *volatile block = croft_malloc(20);
  if (strcmp(mistake, "overflow") == 0) {
    block[20] = 1;
  } else if (strcmp(mistake, "leak") == 0) {
    for (int i = 0; i < 10; i++) {
      *(char *)croft_malloc(1234) = 1;
    }
  } else if (strcmp(mistake, "unset") == 0 && block[18] == 3) {
    puts("three");
  }
  croft_free((void *)block);
  return strcmp(mistake, "freed") == 0 ? block[17] : 0;
}
