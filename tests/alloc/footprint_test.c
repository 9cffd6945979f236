/* What large and aligned blocks cost in resident memory and in page faults. */
#include "clock.h"

#include <sys/prctl.h>

static void skip_without_huge_pages(void) {
  char mode[64] = "";
  int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY);
  if (read(file, mode, sizeof mode - 1) <= 0 || strstr(mode, "[never]") != NULL ||
      getpagesize() != 4096) {
    _exit(SKIPPED);
  }
}

/* What blocks that are touched only at their ends add, after `dense_size` has earned huge pages. */
static size_t sparse_after_dense(size_t dense_size, size_t count, size_t size) {
  skip_without_huge_pages();
  build_chain(48 * MIB, dense_size);
  size_t before = resident();
  for (size_t i = 0; i < count; i++) {
    ((char *)croft_malloc(size))[size - 1] = 1;
  }
  return resident() - before;
}

/* A stack costs its top page, the first, where Croft clears a word, and its part of the tables. */
ISOLATED_TEST(small_records_earn_no_huge_pages_for_stacks) {
  REQUIRE_AT_MOST(sparse_after_dense(200, 2000, 128 * KIB), 2000 * 10 * KIB + 2 * MIB);
}

ISOLATED_TEST(small_records_earn_none_for_large_buffers) {
  REQUIRE_AT_MOST(sparse_after_dense(3000, 200, 3 * MIB), 4 * MIB);
}

ISOLATED_TEST(what_dense_buffers_earned_runs_out) {
  REQUIRE_AT_MOST(sparse_after_dense(MIB, 400, MIB), 36 * MIB);
}

ISOLATED_TEST(dense_buffers_earn_none_for_blocks_with_their_own_mappings) {
  REQUIRE_AT_MOST(sparse_after_dense(MIB, 20, 64 * MIB), MIB);
}

static size_t alignment, size;

static void hold_aligned_blocks(void) {
  size_t rounded = (size + alignment - 1) / alignment * alignment;
  size_t before = resident();
  for (size_t i = 0; i < 32 * MIB / rounded; i++) {
    char *block = croft_aligned_alloc(alignment, size);
    REQUIRE(block != NULL && (uintptr_t)block % alignment == 0);
    memset(block, 1, size);
  }
  REQUIRE_AT_MOST(stats().held, 36 * MIB);
  REQUIRE_AT_MOST(resident() - before, 36 * MIB);
}

TEST(aligned_blocks_take_no_more_than_their_size) {
  static const size_t shapes[][2] = {{64, 64},      {64, 180},      {512, 1536}, {4096, 4096},
                                     {4096, 12288}, {65536, 65536}, {MIB, MIB}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    alignment = shapes[i][0], size = shapes[i][1];
    Ending ending = run_in_child(hold_aligned_blocks);
    if (ending.status != 0) {
      fail_msg("%zu bytes aligned to %zu: %s", size, alignment, ending.errors);
    }
  }
}

static void reuse_a_buffer(void) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* so that a fault is a page */
  size_t before = 0;
  for (int round = 0; round < 6; round++) {
    before = round == 3 ? faults() : before;
    void *buffer = croft_aligned_alloc(alignment, size);
    croft_free(filled(100));
    croft_free(memset(buffer, 1, size));
  }
  REQUIRE_AT_MOST(faults() - before, 16);
}

TEST(a_big_buffer_is_reused_without_faults) {
  static const size_t shapes[][2] = {{16, 300000}, {16, 5 * MIB}, {64, 24 * MIB}, {4096, 70 * MIB}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    alignment = shapes[i][0], size = shapes[i][1];
    Ending ending = run_in_child(reuse_a_buffer);
    if (ending.status != 0) {
      fail_msg("%zu bytes: %s", size, ending.errors);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_records_earn_no_huge_pages_for_stacks),
      cmocka_unit_test(small_records_earn_none_for_large_buffers),
      cmocka_unit_test(what_dense_buffers_earned_runs_out),
      cmocka_unit_test(dense_buffers_earn_none_for_blocks_with_their_own_mappings),
      cmocka_unit_test(aligned_blocks_take_no_more_than_their_size),
      cmocka_unit_test(a_big_buffer_is_reused_without_faults),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
