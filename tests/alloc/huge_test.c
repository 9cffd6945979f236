/* Dense memory gets huge pages, and memory that is barely touched does not. */
#include "clock.h"

#include <stdatomic.h>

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

ISOLATED_TEST(a_table_with_one_write_in_each_mib_costs_at_most_the_credit) {
  skip_without_huge_pages();
  build_chain(48 * MIB, MIB);
  size_t before = resident();
  for (int i = 0; i < 4; i++) {
    char *table = croft_malloc(256 * MIB);
    for (size_t offset = 0; offset < 256 * MIB; offset += MIB) {
      table[offset] = 1;
    }
  }
  REQUIRE_AT_MOST(resident() - before, 38 * MIB);
}

enum { DENSE_BYTES = 96 << 20 };
static size_t block_size, thread_count;
static _Atomic size_t huge_requests;

/* The kernel may have no huge pages to give, so the requests are counted. */
WRAP(int, madvise, void *address, size_t size, int advice) {
  huge_requests += advice == MADV_HUGEPAGE ? size : 0;
  return __real_madvise(address, size, advice);
}

static void *fill_a_share(void *unused) {
  build_chain(DENSE_BYTES / thread_count, block_size);
  return unused;
}

static void fill_densely(void) {
  pthread_t threads[4];
  skip_without_huge_pages();
  for (size_t i = 0; i < thread_count; i++) {
    threads[i] = start_thread(fill_a_share, NULL);
  }
  for (size_t i = 0; i < thread_count; i++) {
    pthread_join(threads[i], NULL);
  }
  REQUIRE_AT_MOST(DENSE_BYTES / 2, huge_requests);
}

TEST(dense_blocks_of_any_size_get_huge_pages) {
  static const size_t shapes[][2] = {{100, 1},    {100, 4},     {6000, 1},     {100000, 1},
                                     {100000, 4}, {1500000, 1}, {12 * MIB, 1}, {48 * MIB, 1}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    block_size = shapes[i][0], thread_count = shapes[i][1];
    Ending ending = run_in_child(fill_densely);
    if (WIFEXITED(ending.status) && WEXITSTATUS(ending.status) == SKIPPED) {
      skip();
    } else if (ending.status != 0) {
      fail_msg("%zu bytes on %zu threads: %s", block_size, thread_count, ending.errors);
    }
  }
}

static size_t kernel_count(const char *name) {
  static char text[16384];
  int file = open("/proc/vmstat", O_RDONLY);
  const char *found = read(file, text, sizeof text - 1) > 0 ? strstr(text, name) : NULL;
  close(file);
  if (found == NULL) {
    _exit(SKIPPED);
  }
  return strtoul(found + strlen(name), NULL, 10);
}

/* One that is purged in part and not split stays occupied. Other processes only add to the count.
 */
ISOLATED_TEST(a_trim_splits_the_huge_pages_that_it_leaves_a_few_blocks_in) {
  skip_without_huge_pages();
  void **block = build_chain(64 * MIB, 256);
  char text[2048] = "";
  REQUIRE(read(open("/proc/self/smaps_rollup", O_RDONLY), text, sizeof text - 1) > 0);
  size_t huge = strtoul(strstr(text, "AnonHugePages:") + strlen("AnonHugePages:"), NULL, 10) / 2048;
  size_t before = kernel_count("thp_split_page ");
  for (size_t i = 0; block != NULL; i++) {
    void **next = *block;
    croft_free(i % 2000 != 0 ? block : NULL);
    block = next;
  }
  croft_trim(0);
  REQUIRE_AT_MOST(huge / 4 * 3, kernel_count("thp_split_page ") - before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_records_earn_no_huge_pages_for_stacks),
      cmocka_unit_test(small_records_earn_none_for_large_buffers),
      cmocka_unit_test(what_dense_buffers_earned_runs_out),
      cmocka_unit_test(dense_buffers_earn_none_for_blocks_with_their_own_mappings),
      cmocka_unit_test(a_table_with_one_write_in_each_mib_costs_at_most_the_credit),
      cmocka_unit_test(dense_blocks_of_any_size_get_huge_pages),
      cmocka_unit_test(a_trim_splits_the_huge_pages_that_it_leaves_a_few_blocks_in),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
