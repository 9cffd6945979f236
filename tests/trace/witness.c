/* An allocator to replay on, which says at exit what it was asked for and by which threads. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only blocks of this size are counted, so that the C library's own are not. */
enum { MARKED_SIZE = 777 };

typedef struct Header {
  size_t size;
  pid_t thread;
  int is_live;
} Header;

static _Alignas(16) char arena[256 << 20];
static atomic_size_t used, allocated, freed, handed_over, aligned, zeroed, threads, live, peak;

static void *take(size_t size, size_t alignment) {
  static __thread int has_allocated;
  size_t start = atomic_fetch_add(&used, (size + sizeof(Header) + alignment + 15) / 16 * 16);
  size_t address = (size_t)&arena[start] + sizeof(Header);
  Header *block = (Header *)((address + alignment - 1) / alignment * alignment);
  block[-1] = (Header){size, gettid(), 1};
  if (size == MARKED_SIZE) {
    allocated++;
    threads += has_allocated++ == 0;
    size_t now = ++live;
    for (size_t seen = peak; now > seen && !atomic_compare_exchange_weak(&peak, &seen, now);) {
    }
  }
  return block;
}

void *malloc(size_t size) {
  return take(size, 16);
}

void *calloc(size_t count, size_t size) {
  zeroed += count * size == MARKED_SIZE;
  return take(count * size, 16);
}

int posix_memalign(void **result, size_t alignment, size_t size) {
  aligned += size == MARKED_SIZE && alignment == 256;
  *result = take(size, alignment < 16 ? 16 : alignment);
  return 0;
}

void free(void *block) {
  if (block == NULL) {
    return;
  }
  Header *header = (Header *)block - 1;
  if (header->is_live-- != 1) {
    abort();
  }
  if (header->size == MARKED_SIZE) {
    freed++;
    live--;
    handed_over += header->thread != gettid();
  }
}

void *realloc(void *block, size_t size) {
  void *moved = take(size, 16);
  if (block != NULL) {
    size_t old_size = ((Header *)block - 1)->size;
    memcpy(moved, block, old_size < size ? old_size : size);
    free(block);
  }
  return moved;
}

__attribute__((destructor)) static void testify(void) {
  FILE *file = allocated != 0 ? fopen("testimony", "w") : NULL;
  if (file != NULL) {
    fprintf(file,
            "allocated %zu freed %zu handed_over %zu zeroed %zu aligned %zu threads %zu\n%zu\n",
            allocated, freed, handed_over, zeroed, aligned, threads, peak);
    fclose(file);
  }
}
