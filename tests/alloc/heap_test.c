/* First-class heaps and the rest of croft.h, in the build that leaves malloc alone. */
#include "common.h"

static const size_t sizes[] = {0, 24, 256, 257, 9000, 300000, 33 * MIB};

TEST(malloc_is_left_alone) {
  size_t before = stats().in_use;
  void *block = malloc(MIB);
  assert_int_equal(stats().in_use, before);
  free(block);
}

static void free_a_block_of_malloc(void) {
  croft_free(malloc(10));
}

TEST(a_block_of_malloc_is_refused) {
  Ending ending = run_in_child(free_a_block_of_malloc);
  assert_non_null(strstr(ending.errors, "Croft did not allocate this"));
}

typedef struct Census {
  void *expected[COUNT_OF(sizes) * 2];
  size_t found, bytes, stop_after;
} Census;

static bool count(void *block, size_t usable, void *context) {
  Census *census = context;
  bool expected = false;
  for (size_t i = 0; i < COUNT_OF(census->expected); i++) {
    expected = expected || census->expected[i] == block;
  }
  assert_true(expected);
  census->bytes += usable;
  return ++census->found != census->stop_after;
}

TEST(a_walk_visits_exactly_the_live_blocks) {
  croft_heap *heap = croft_heap_create();
  croft_heap *other = croft_heap_create();
  Census census = {0};
  for (size_t i = 0; i < COUNT_OF(census.expected); i++) {
    void *dead = croft_heap_malloc(heap, sizes[i / 2]);
    assert_non_null(croft_heap_malloc(other, sizes[i / 2]));
    census.expected[i] = croft_heap_malloc(heap, sizes[i / 2]);
    croft_free(dead);
  }
  assert_true(croft_heap_walk(heap, count, &census));
  assert_int_equal(census.found, COUNT_OF(census.expected));
  assert_int_equal(census.bytes, croft_heap_used(heap));
  census.found = 0;
  census.stop_after = 3;
  assert_false(croft_heap_walk(heap, count, &census));
  assert_int_equal(census.found, 3);
  croft_heap_destroy(heap);
  croft_heap_destroy(other);
}

TEST(destroying_a_heap_frees_its_blocks_and_no_others) {
  void *kept = filled(5000);
  size_t before = stats().in_use;
  for (int round = 0; round < 70000; round++) { /* more than there can be heaps at once */
    croft_heap *heap = croft_heap_create();
    for (size_t i = 0; i < (round < 20 ? COUNT_OF(sizes) : 1); i++) {
      assert_non_null(croft_heap_malloc(heap, sizes[i]));
    }
    croft_heap_destroy(heap);
  }
  assert_int_equal(stats().in_use, before);
  assert_true(all_bytes_are(kept, 5000, 0x5a));
  croft_verify();
}

TEST(a_limit_refuses_and_then_recovers) {
  croft_heap *heap = croft_heap_create();
  croft_heap_set_limit(heap, 100000);
  void *block = croft_heap_malloc(heap, 60000);
  errno = 0;
  assert_null(croft_heap_malloc(heap, 60000));
  assert_int_equal(errno, ENOMEM);
  assert_null(croft_realloc(block, 200000));
  block = croft_realloc(block, 90000);
  assert_in_range(croft_heap_used(heap), 90000, 100000);
  croft_free(block);
  assert_int_equal(croft_heap_used(heap), 0);
  assert_non_null(croft_heap_malloc(heap, 99000));
  croft_heap_destroy(heap);
}

static void *free_it(void *block) {
  croft_free(block);
  return NULL;
}

TEST(any_thread_may_free_and_a_moved_block_stays_in_its_heap) {
  croft_heap *heap = croft_heap_create();
  char *block = memset(croft_heap_malloc(heap, 20), 7, 20);
  for (size_t i = 1; i < COUNT_OF(sizes); i++) {
    block = croft_realloc(block, sizes[i]);
    assert_true(all_bytes_are(block, 20, 7));
    assert_int_equal(croft_heap_used(heap), croft_usable_size(block));
  }
  run_thread(free_it, block);
  assert_int_equal(croft_heap_used(heap), 0);
  croft_heap_destroy(heap);
}

TEST(an_older_shorter_stats_struct_is_not_overrun) {
  size_t fields[3] = {0, 0, 77};
  void *block = filled(100);
  croft_get_stats((croft_stats *)fields, 2 * sizeof(size_t));
  assert_true(fields[0] >= 100 && fields[2] == 77);
  croft_free(block);
}

static void allocate_in_handler(void) {
  croft_free(filled(200000));
  croft_heap_destroy(croft_heap_create());
}

/* Registered before Croft's own, so they run while it holds its locks. */
__attribute__((constructor(100))) static void register_handlers(void) {
  pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
}

ISOLATED_TEST(other_fork_handlers_may_allocate_while_the_locks_are_held) {
  run_thread(free_it, filled(100));
  REQUIRE(run_in_child(croft_verify).status == 0);
  run_thread(free_it, filled(200000));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(malloc_is_left_alone),
      cmocka_unit_test(a_block_of_malloc_is_refused),
      cmocka_unit_test(a_walk_visits_exactly_the_live_blocks),
      cmocka_unit_test(destroying_a_heap_frees_its_blocks_and_no_others),
      cmocka_unit_test(a_limit_refuses_and_then_recovers),
      cmocka_unit_test(any_thread_may_free_and_a_moved_block_stays_in_its_heap),
      cmocka_unit_test(an_older_shorter_stats_struct_is_not_overrun),
      cmocka_unit_test(other_fork_handlers_may_allocate_while_the_locks_are_held),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
