/* First-class heaps that are used enough to have thread caches are fast, and still exact. */
#include "common.h"

enum { THREADS = 4, SLOTS = 200, STEPS = 100000 };

static croft_heap *heap;
static void *slots[THREADS][SLOTS];
static pthread_barrier_t barrier;

static unsigned size_bits = 9;

static void churn(size_t thread) {
  uint64_t seed = thread;
  for (size_t step = 0; step < STEPS; step++) {
    void **slot = &slots[thread][random_below(&seed, SLOTS)];
    croft_free(*slot);
    *slot = croft_heap_malloc(heap, random_size(&seed, 4, size_bits));
  }
}

static void *churn_and_sleep(void *thread) {
  churn((uintptr_t)thread);
  pthread_barrier_wait(&barrier);
  pause();
  return NULL;
}

static void churn_on_threads(void) {
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (uintptr_t i = 0; i < THREADS; i++) {
    start_thread(churn_and_sleep, (void *)i);
  }
  pthread_barrier_wait(&barrier);
}

static bool cross_off(void *block, size_t usable, void *bytes) {
  void **slot = &slots[0][0];
  while (*slot != block) {
    REQUIRE(++slot != &slots[0][0] + THREADS * SLOTS);
  }
  *slot = NULL;
  *(size_t *)bytes -= usable;
  return true;
}

/* The count is taken first, since a walk empties the caches. */
static size_t require_exact_count_and_walk(void) {
  size_t live = 0;
  for (size_t i = 0; i < THREADS * SLOTS; i++) {
    live += croft_usable_size(slots[i / SLOTS][i % SLOTS]);
  }
  REQUIRE(live != 0 && croft_heap_used(heap) == live);
  size_t unseen = live;
  REQUIRE(croft_heap_walk(heap, cross_off, &unseen) && unseen == 0);
  REQUIRE(croft_heap_used(heap) == live);
  return live;
}

ISOLATED_TEST(a_hot_heap_takes_few_locks) {
  heap = croft_heap_create();
  churn(0);
  croft_stats warm = stats();
  churn(0);
  REQUIRE_AT_MOST(stats().arena_locks - warm.arena_locks, 2 * STEPS / 1000 * 20);
  REQUIRE_AT_MOST(stats().global_locks - warm.global_locks, 20);
  require_exact_count_and_walk();
}

ISOLATED_TEST(the_count_and_the_walk_leave_out_what_other_threads_cache) {
  heap = croft_heap_create();
  churn_on_threads();
  require_exact_count_and_walk();
}

ISOLATED_TEST(a_limit_can_be_reached_exactly_though_other_threads_cache_blocks) {
  heap = croft_heap_create();
  croft_heap_set_limit(heap, MIB);
  churn_on_threads();
  while (croft_heap_malloc(heap, 16) != NULL) {
  }
  REQUIRE(croft_heap_used(heap) == MIB);
}

ISOLATED_TEST(a_limit_that_is_lowered_holds_for_cached_blocks_too) {
  heap = croft_heap_create();
  churn(0);
  size_t limit = croft_heap_used(heap) / 2;
  croft_heap_set_limit(heap, limit);
  REQUIRE(croft_heap_malloc(heap, 16) == NULL);
  for (size_t i = 0; i < SLOTS; i++) {
    size_t size = croft_usable_size(slots[0][i]);
    croft_free(slots[0][i]);
    bool fits = croft_heap_used(heap) + size <= limit;
    REQUIRE((croft_heap_malloc(heap, size) != NULL) == fits);
  }
}

ISOLATED_TEST(threads_that_race_for_the_last_bytes_stay_within_the_limit) {
  heap = croft_heap_create();
  croft_heap_set_limit(heap, 96 * KIB); /* about what they want together */
  churn_on_threads();
  REQUIRE_AT_MOST(require_exact_count_and_walk(), 96 * KIB);
}

ISOLATED_TEST(destroying_a_hot_heap_leaves_nothing_in_any_cache) {
  heap = croft_heap_create();
  churn_on_threads();
  croft_heap_destroy(heap);
  REQUIRE(stats().in_use == 0 && stats().cached == 0);
  croft_verify();
}

ISOLATED_TEST(blocks_over_a_page_are_cached_and_counted_too) {
  heap = croft_heap_create();
  size_bits = 19;
  churn_on_threads();
  require_exact_count_and_walk();
  size_t locks = stats().arena_locks;
  for (int i = 0; i < 1000; i++) {
    void *first = croft_heap_malloc(heap, 20000), *second = croft_heap_malloc(heap, 20000);
    croft_free(first);
    croft_free(second);
  }
  REQUIRE_AT_MOST(stats().arena_locks - locks, 1000); /* without a cache, 10,000 */
  for (int i = 0; i < 8; i++) {
    croft_free(croft_heap_malloc(heap, 20000));
    REQUIRE((uintptr_t)croft_heap_aligned_alloc(heap, 64 * KIB, 20000) % (64 * KIB) == 0);
  }
  croft_heap_destroy(heap);
  REQUIRE(stats().in_use == 0 && stats().cached == 0);
  croft_verify();
}

static void free_a_cached_extent_twice(void) {
  heap = croft_heap_create();
  for (int i = 0; i < 200; i++) {
    croft_free(slots[0][0] = croft_heap_malloc(heap, 20000));
  }
  croft_free(slots[0][0]);
}

TEST(a_second_free_of_one_is_caught) {
  assert_true(WIFSIGNALED(run_in_child(free_a_cached_extent_twice).status));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_hot_heap_takes_few_locks),
      cmocka_unit_test(the_count_and_the_walk_leave_out_what_other_threads_cache),
      cmocka_unit_test(a_limit_can_be_reached_exactly_though_other_threads_cache_blocks),
      cmocka_unit_test(a_limit_that_is_lowered_holds_for_cached_blocks_too),
      cmocka_unit_test(threads_that_race_for_the_last_bytes_stay_within_the_limit),
      cmocka_unit_test(destroying_a_hot_heap_leaves_nothing_in_any_cache),
      cmocka_unit_test(blocks_over_a_page_are_cached_and_counted_too),
      cmocka_unit_test(a_second_free_of_one_is_caught),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
