#include "support/process.h"

#include "os/memory.h"
#include "pages/pages.h"

#include <sys/mman.h>

static Pages pages;

static size_t lowest_run(const bool *member, size_t size, size_t length) {
  for (size_t page = 0, run = 0; page < size; page++) {
    run = member[page] ? run + 1 : 0;
    if (run == length) {
      return page + 1 - length;
    }
  }
  return NO_PAGE;
}

TEST(a_run_set_agrees_with_an_array_of_flags) {
  enum { SIZE = 20000 };
  static RunSet set;
  static bool member[SIZE];
  uint64_t random = 1;
  for (size_t step = 0; step < 4000; step++) {
    size_t size = min_size(SIZE, 100 + step * 10);
    assert_true(run_set_reserve(&set, size));
    Run run = {.first = random_below(&random, size)};
    run.end = min_size(size, run.first + random_size(&random, 0, 9));
    bool adding = random_below(&random, 2);
    size_t changed = 0;
    size_t next = run.end;
    size_t previous = run.first;
    for (size_t page = run.first; page < run.end; page++) {
      changed += member[page] != adding;
      next = member[page] == adding ? min_size(next, page) : next;
      previous = member[page] == adding ? page + 1 : previous;
      member[page] = adding;
    }
    assert_int_equal(run_set_next(&set, run, adding), next);
    assert_int_equal(run_set_previous(&set, run, adding), previous);
    assert_int_equal((adding ? run_set_add : run_set_remove)(&set, run), changed);
    size_t length = random_size(&random, 0, 10);
    assert_int_equal(run_set_find(&set, length), lowest_run(member, size, length));
  }
}

ISOLATED_TEST(a_grant_is_zero_outside_its_stale_part) {
  struct {
    char *start;
    size_t count;
  } held[64] = {{0}};
  uint64_t random = 2;
  for (int step = 0; step < 3000; step++) {
    size_t i = random_below(&random, COUNT_OF(held));
    if (held[i].start != NULL) {
      pages_give(&pages, held[i].start, held[i].count);
    }
    if (step % 50 == 0) {
      pages_purge(&pages, random_below(&random, 200));
    }
    held[i].count = random_size(&random, 0, 7);
    Grant grant = pages_take(&pages, held[i].count);
    held[i].start = grant.start;
    for (char *page = grant.start; page < grant.start + held[i].count * PAGE; page += PAGE) {
      REQUIRE(*page == 0 || (page >= grant.stale_start && page < grant.stale_end));
      *page = 1;
    }
  }
}

ISOLATED_TEST(resident_pages_are_reused_before_lower_clean_ones) {
  char *low = pages_take(&pages, 16).start;
  pages_take(&pages, 16);
  char *high = pages_take(&pages, 16).start;
  pages_give(&pages, low, 16);
  REQUIRE(pages_purge(&pages, 0) == 16);
  pages_give(&pages, high, 16);
  REQUIRE(pages_take(&pages, 16).start == high);
}

ISOLATED_TEST(idle_pages_go_before_a_new_peak) {
  enum { RUN = 4 * MIB / PAGE };
  char *runs[8];
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    runs[i] = pages_take(&pages, RUN).start;
  }
  for (size_t i = 0; i < COUNT_OF(runs); i += 2) {
    pages_give(&pages, runs[i], RUN);
  }
  REQUIRE(pages_take(&pages, 3 * RUN).start != NULL);
  REQUIRE_AT_MOST(pages.used + pages_idle(&pages), 8 * RUN);
}

ISOLATED_TEST(a_mapping_in_the_way_opens_another_range) {
  pages.space.table_bytes[0] = 1;
  char *first = pages_take(&pages, 16).start;
  const Range *main_range = pages.space.ranges;
  char *end = (char *)main_range->base + main_range->size;
  size_t count = main_range->reserved ? main_range->capacity / PAGE : 16 * MIB / PAGE;
  REQUIRE(main_range->reserved || os_map_at(end, LARGEST_PAGE));
  char *second = pages_take(&pages, count).start;
  const Range *range = space_find(&pages.space, second);
  REQUIRE(range == &pages.space.ranges[1] && space_find(&pages.space, first) == main_range);
  REQUIRE(space_find(&pages.space, end) == NULL);
  REQUIRE(space_address(&pages.space, space_page(&pages.space, second)) == second);
  ((char *)range->table[0])[count - 1] = second[count * PAGE - 1] = second[-1];
  pages_give(&pages, second, count);
  REQUIRE(pages_take(&pages, count).start == second);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_set_agrees_with_an_array_of_flags),
      cmocka_unit_test(a_grant_is_zero_outside_its_stale_part),
      cmocka_unit_test(resident_pages_are_reused_before_lower_clean_ones),
      cmocka_unit_test(idle_pages_go_before_a_new_peak),
      cmocka_unit_test(a_mapping_in_the_way_opens_another_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
