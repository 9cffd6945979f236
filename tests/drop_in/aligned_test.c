/* The native calls that zero and resize with an alignment, on which the Rust crate relies. */
#include "alloc/common.h"

static const size_t sizes[] = {0, 17, 4096, 5000, 300000, 3 * MIB, 100};

TEST(a_reused_block_is_zero_and_aligned) {
  for (size_t alignment = 1; alignment <= 4 * MIB; alignment *= 4) {
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
      void *block = croft_aligned_calloc(alignment, 1, sizes[i / 2]);
      assert_true(block != NULL && (uintptr_t)block % alignment == 0);
      assert_true(all_bytes_are(block, sizes[i / 2], 0));
      croft_free(memset(block, 1, sizes[i / 2]));
    }
  }
}

TEST(resizing_keeps_the_contents_and_gives_the_alignment) {
  for (size_t alignment = 1; alignment <= 4 * MIB; alignment *= 4) {
    void *block = alignment == 64 ? NULL : croft_malloc(0);
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
      block = croft_aligned_realloc(block, alignment, sizes[i]);
      assert_true(block != NULL && (uintptr_t)block % alignment == 0);
      assert_true(all_bytes_are(block, sizes[i] < sizes[i - 1] ? sizes[i] : sizes[i - 1], 7));
      memset(block, 7, sizes[i]);
    }
    croft_free(block);
  }
}

TEST(bad_arguments_fail_and_lose_nothing) {
  volatile size_t impossible = SIZE_MAX / 2;
  void *block = filled(100);
  assert_true(croft_aligned_calloc(48, 1, 1) == NULL && errno == EINVAL);
  assert_true(croft_aligned_calloc(64, impossible, 4) == NULL && errno == ENOMEM);
  assert_true(croft_aligned_realloc(block, 0, 1) == NULL && errno == EINVAL);
  assert_true(croft_aligned_realloc(block, 64, impossible) == NULL && errno == ENOMEM);
  assert_true(croft_aligned_realloc(block, 64, 2 * impossible) == NULL && errno == ENOMEM);
  assert_true(all_bytes_are(block, 100, 0x5a));
}

ISOLATED_TEST(a_large_zeroed_block_is_not_touched) {
  size_t before = process_status("VmRSS:");
  REQUIRE(croft_aligned_calloc(64, 200, MIB) != NULL);
  REQUIRE_AT_MOST(process_status("VmRSS:"), before + 8 * KIB);
}

ISOLATED_TEST(nor_is_one_that_reuses_untouched_pages) {
  REQUIRE(croft_set_option("huge", "off"));
  size_t before = process_status("VmRSS:");
  for (size_t i = 0; i < 20; i++) {
    char *block = croft_aligned_calloc(i % 2 ? 64 : 16, 1, 8 * MIB - 1000);
    REQUIRE_AT_MOST(process_status("VmRSS:"), before + 2 * KIB);
    REQUIRE(block[0] == 0 && block[5 * MIB] == 0 && block[8 * MIB - 1001] == 0);
    block[0] = block[5 * MIB] = block[8 * MIB - 1001] = 1;
    croft_free(block);
  }
}

ISOLATED_TEST(nor_are_many_that_follow_a_free_gap_of_any_size) {
  REQUIRE(croft_set_option("huge", "off"));
  for (size_t gap = 20 * KIB; gap < 100 * KIB; gap += 30 * KIB) {
    croft_free(croft_realloc(croft_calloc(1, 300 * KIB + gap), 300 * KIB));
    REQUIRE(croft_malloc(300 * KIB) != NULL);
    size_t before = resident();
    for (size_t i = 0; i < 100; i++) {
      REQUIRE(croft_calloc(1, 100 * KIB) != NULL);
    }
    REQUIRE_AT_MOST(resident(), before + 512 * KIB + 200 * (size_t)getpagesize());
  }
}

/* An argument says that the checker serves the calls, which writes to every block. */
int main(int count, char **words) {
  (void)words;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_reused_block_is_zero_and_aligned),
      cmocka_unit_test(resizing_keeps_the_contents_and_gives_the_alignment),
      cmocka_unit_test(bad_arguments_fail_and_lose_nothing),
  };
  const struct CMUnitTest unchecked[] = {
      cmocka_unit_test(a_large_zeroed_block_is_not_touched),
      cmocka_unit_test(nor_is_one_that_reuses_untouched_pages),
      cmocka_unit_test(nor_are_many_that_follow_a_free_gap_of_any_size)};
  return cmocka_run_group_tests(tests, NULL, NULL) +
         (count == 1 ? cmocka_run_group_tests(unchecked, NULL, NULL) : 0);
}
