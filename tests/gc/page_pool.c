/* The pool of the collector's pages. */
#include "gc/heap/page_pool.h"
#include "gc/base/locks.h"
#include "os/memory.h"
#include "support/process.h"

static PagePool pool;

static TakenPages take(size_t count) {
  return pool_take(&pool, count, MAYBE_SPARSE);
}

ISOLATED_TEST(an_extent_is_zero_outside_its_stale_part) {
  struct {
    char *start;
    size_t count;
  } held[64] = {{0}};
  uint64_t random = 2;
  for (int step = 0; step < 3000; step++) {
    size_t i = random_below(&random, COUNT_OF(held));
    if (held[i].start != NULL) {
      pool_give(&pool, held[i].start, held[i].count);
    }
    if (step % 50 == 0) {
      pool_purge(&pool, random_below(&random, 200));
    }
    held[i].count = random_size(&random, 0, 7);
    TakenPages extent = take(held[i].count);
    held[i].start = extent.start;
    for (char *page = extent.start; page < extent.start + held[i].count * PAGE; page += PAGE) {
      REQUIRE(*page == 0 || (page >= extent.stale_start && page < extent.stale_end));
      *page = 1;
    }
  }
}

ISOLATED_TEST(resident_pages_are_reused_before_lower_clean_ones) {
  take(15); /* after the first page, so that the rest lie on any size of system page */
  char *low = take(16).start;
  take(16);
  char *high = take(16).start;
  pool_give(&pool, low, 16);
  pool_purge(&pool, 0);
  REQUIRE(pool_idle(&pool) == 0);
  pool_give(&pool, high, 16);
  REQUIRE(take(16).start == high);
}

ISOLATED_TEST(idle_pages_go_before_a_new_peak) {
  enum { RUN = 4 * MIB / PAGE };
  char *runs[8];
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    runs[i] = take(RUN).start;
  }
  for (size_t i = 0; i < COUNT_OF(runs); i += 2) {
    pool_give(&pool, runs[i], RUN);
  }
  REQUIRE(take(3 * RUN).start != NULL);
  REQUIRE_AT_MOST(pool.used + pool_idle(&pool), 8 * RUN);
}

ISOLATED_TEST(a_mapping_in_the_way_opens_another_range) {
  pool.space.table_bytes[0] = 1;
  char *first = take(16).start;
  const Range *main_range = pool.space.ranges;
  char *end = (char *)main_range->base + main_range->size;
  size_t count = main_range->reserved ? main_range->capacity / PAGE : 16 * MIB / PAGE;
  REQUIRE(main_range->reserved || os_map_at(end, LARGEST_PAGE));
  char *second = take(count).start;
  const Range *range = space_find(&pool.space, second);
  REQUIRE(range == &pool.space.ranges[1] && space_find(&pool.space, first) == main_range);
  REQUIRE(space_find(&pool.space, end) == NULL);
  REQUIRE(space_address(&pool.space, space_page(&pool.space, second)) == second);
  ((char *)range->table[0])[count - 1] = second[count * PAGE - 1] = 1;
  pool_give(&pool, second, count);
  REQUIRE(take(count).start == second);
}

int main(void) {
  heap_lock();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_extent_is_zero_outside_its_stale_part),
      cmocka_unit_test(resident_pages_are_reused_before_lower_clean_ones),
      cmocka_unit_test(idle_pages_go_before_a_new_peak),
      cmocka_unit_test(a_mapping_in_the_way_opens_another_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
