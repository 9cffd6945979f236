/* A program written for Croft 0.1. It must build and run with every later version: add to it, but
 * change nothing that is here. */
#include <croft/croft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A changed type would conflict with these. */
/* NOLINTBEGIN(readability-redundant-declaration) */
const char *croft_version(void);
void *croft_malloc(size_t);
void *croft_calloc(size_t, size_t);
void croft_free(void *);
void *croft_realloc(void *, size_t);
void *croft_aligned_alloc(size_t, size_t);
void *croft_aligned_calloc(size_t, size_t, size_t);
void *croft_aligned_realloc(void *, size_t, size_t);
void croft_free_sized(void *, size_t);
void croft_free_aligned_sized(void *, size_t, size_t);
size_t croft_usable_size(const void *);
size_t croft_good_size(size_t);
size_t croft_trim(size_t);
void croft_verify(void);
bool croft_set_option(const char *, const char *);
bool croft_get_option(const char *, char *, size_t);
void croft_get_stats(croft_stats *, size_t);
void croft_print_stats(int);
croft_heap *croft_heap_create(void);
void croft_heap_destroy(croft_heap *);
void *croft_heap_malloc(croft_heap *, size_t);
void *croft_heap_calloc(croft_heap *, size_t, size_t);
void *croft_heap_aligned_alloc(croft_heap *, size_t, size_t);
size_t croft_heap_used(const croft_heap *);
void croft_heap_set_limit(croft_heap *, size_t);
bool croft_heap_walk(croft_heap *, bool (*)(void *, size_t, void *), void *);
/* NOLINTEND(readability-redundant-declaration) */

#define FIELD(index, name)                                                                         \
  _Static_assert(offsetof(croft_stats, name) == (index) * sizeof(size_t), #name " has moved")
FIELD(0, in_use);
FIELD(1, cached);
FIELD(2, holes);
FIELD(3, idle);
FIELD(4, held);
FIELD(5, peak_held);
FIELD(6, purged);
FIELD(7, mapped);
FIELD(8, mappings);
FIELD(9, address_space);
FIELD(10, threads);
FIELD(11, arenas);
FIELD(12, arena_locks);
FIELD(13, global_locks);

#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(1)))

static void use_blocks(void) {
  char *text = strcpy(croft_malloc(6), "croft");
  text = croft_realloc(text, 100000);
  CHECK(strcmp(text, "croft") == 0 && croft_usable_size(text) >= 100000);

  /* An older program's structure is shorter, and nothing after it may be written. */
  croft_stats stats = {.cached = 7};
  croft_get_stats(&stats, offsetof(croft_stats, cached));
  CHECK(stats.in_use >= 100000 && stats.cached == 7);
  croft_free(text);

  int *zeros = croft_calloc(10, sizeof *zeros);
  CHECK(zeros[9] == 0 && croft_good_size(33) >= 33);
  croft_free_sized(zeros, 10 * sizeof *zeros);
  void *aligned = croft_aligned_alloc(256, 10);
  CHECK((size_t)aligned % 256 == 0);
  croft_free_aligned_sized(aligned, 256, 10);
  croft_trim(0);
  croft_verify();
}

static bool count_block(void *block, size_t usable_size, void *count) {
  ++*(int *)count;
  return block != NULL && usable_size >= 100;
}

static void use_a_heap(void) {
  croft_heap *heap = croft_heap_create();
  CHECK(croft_heap_malloc(heap, 100) && croft_heap_calloc(heap, 10, 10) &&
        croft_heap_aligned_alloc(heap, 64, 100));
  int count = 0;
  CHECK(croft_heap_walk(heap, count_block, &count) && count == 3);
  croft_heap_set_limit(heap, croft_heap_used(heap));
  CHECK(croft_heap_malloc(heap, 100) == NULL);
  croft_heap_destroy(heap);
}

int main(void) {
  use_blocks();
  use_a_heap();
  char value[32];
  CHECK(!croft_set_option("no-such-option", "1"));
  CHECK(croft_get_option("stats", value, sizeof value) && croft_set_option("stats", value));
  return puts(croft_version()) < 0;
}
