/* Nothing costs more as heaps, mappings or threads multiply. The allocator is compiled in so that
   it counts the basic blocks that it runs, which is a measure of work that no load can disturb. */
#include "clock.h"

static size_t steps;

void __sanitizer_cov_trace_pc(void) {
  __atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED);
}

static void require_linear(void (*work)(size_t), size_t few) {
  work(few);
  size_t for_few = steps;
  work(16 * few);
  REQUIRE(for_few > 100 * few);
  REQUIRE_AT_MOST((steps - for_few) / 16, 2 * for_few);
}

static void use_heaps(size_t count) {
  croft_heap **heaps = (croft_heap **)scratch(count);
  for (size_t i = 0; i < count; i++) {
    REQUIRE((heaps[i] = croft_heap_create()) != NULL);
  }
  for (size_t turn = 0; turn < 3; turn++) {
    for (size_t i = 0; i < count; i++) {
      REQUIRE(croft_heap_malloc(heaps[i], 100 + turn * 9000) != NULL);
      for (int call = 0; call < 40; call++) { /* enough to earn it a cache */
        croft_free(croft_heap_malloc(heaps[i], 48));
      }
    }
  }
  for (size_t i = 0; i < count; i++) {
    croft_heap_destroy(heaps[i * 7 % count]);
  }
}

ISOLATED_TEST(a_heap_costs_the_same_among_many) {
  require_linear(use_heaps, 256);
}

static void use_blocks(size_t count, size_t size) {
  void **blocks = scratch(count);
  for (size_t i = 0; i < count; i++) {
    if ((blocks[i] = croft_calloc(1, size)) == NULL) {
      _exit(SKIPPED); /* The kernel does not overcommit. */
    }
  }
  for (size_t i = 0; i < count; i++) {
    REQUIRE(croft_usable_size(blocks[i]) >= size);
  }
  for (size_t i = 0; i < count; i++) {
    croft_free(blocks[i * 7 % count]);
  }
}

static void use_mappings(size_t count) {
  use_blocks(count, 64 * MIB);
}

ISOLATED_TEST(a_mapping_costs_the_same_among_many) {
  require_linear(use_mappings, 256);
}

/* No hole fits the blocks that come after. */
static void allocate_past_holes(size_t count) {
  void **blocks = scratch(2 * count);
  for (size_t i = 0; i < 2 * count; i++) {
    blocks[i] = croft_malloc(300 * KIB);
  }
  for (size_t i = 0; i < count; i++) {
    croft_free(blocks[2 * i]);
  }
  for (size_t i = 0; i < count; i++) {
    blocks[2 * i] = croft_malloc(308 * KIB);
  }
  for (size_t i = 0; i < 2 * count; i++) {
    croft_free(blocks[i]);
  }
}

ISOLATED_TEST(a_large_block_costs_the_same_among_many_holes) {
  require_linear(allocate_past_holes, 256);
}

static pthread_barrier_t barrier;

static void *allocate_and_wait(void *unused) {
  free_chain(build_chain(8 * KIB, 64));
  pthread_barrier_wait(&barrier);
  return unused;
}

static void use_threads(size_t count) {
  pthread_t *threads = (pthread_t *)scratch(count);
  pthread_barrier_init(&barrier, NULL, (unsigned)count);
  for (size_t i = 0; i < count; i++) {
    threads[i] = start_thread(allocate_and_wait, NULL);
  }
  for (size_t i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
  }
}

ISOLATED_TEST(a_thread_costs_the_same_among_many) {
  require_linear(use_threads, 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_heap_costs_the_same_among_many),
      cmocka_unit_test(a_mapping_costs_the_same_among_many),
      cmocka_unit_test(a_large_block_costs_the_same_among_many_holes),
      cmocka_unit_test(a_thread_costs_the_same_among_many),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
