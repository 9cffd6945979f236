/* A client whose malloc is the collector's, and whose thread-local storage is larger than a helper
   thread needs for a stack. It ends with status zero if its objects come through whole. */
#include <gc/gc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { HELD = 30000, ROUNDS = 8, FILL = 0x55 };

/* Until the collector has started, and for ever after. */
static _Alignas(16) char early[1 << 16];
static size_t early_used;
static bool started;

__thread char large_storage[STORAGE_KIB << 10];

void *malloc(size_t size) {
  if (started) {
    return GC_malloc(size);
  }
  char *block = early + early_used;
  early_used += (size + 15) & ~(size_t)15;
  return early_used <= sizeof early ? block : NULL;
}

void *calloc(size_t count, size_t size) {
  return malloc(count * size);
}

void *realloc(void *block, size_t size) {
  return block == NULL || GC_base(block) != NULL ? GC_realloc(block, size) : NULL;
}

void free(void *block) {
  GC_free(GC_base(block));
}

int main(void) {
  static unsigned char *held[HELD];
  GC_set_markers_count(2);
  GC_INIT();
  started = true;
  for (int round = 0; round < ROUNDS; round++) {
    for (size_t i = 0; i < HELD; i++) {
      size_t size = 200 + i % 32 * 8;
      if (held[i] != NULL && (held[i][0] != FILL || memcmp(held[i], held[i] + 1, size - 1) != 0)) {
        return EXIT_FAILURE;
      }
      held[i] = memset(malloc(size), FILL, size);
    }
    GC_gcollect();
  }
  return large_storage[0];
}
