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

/* Whether the kernel has been asked for huge pages at `address`. */
static bool wants_huge_pages(const char *address) {
  FILE *maps = fopen("/proc/self/smaps", "r");
  bool inside = false;
  bool wanted = false;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest == '-') {
      inside = start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
    }
    wanted |= inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " hg") != NULL;
  }
  fclose(maps);
  return wanted;
}

enum { STEP = 16, STEPS = 512 };

static char *take_and_touch(size_t count) {
  return memset(pages_take(&pages, count).start, 1, count * PAGE);
}

/* Earns huge pages, and then frees every other step of the heap. */
static void riddle(char **steps) {
  for (size_t i = 0; i < STEPS; i++) {
    steps[i] = take_and_touch(STEP);
  }
  if (!wants_huge_pages(steps[STEPS - 1])) {
    _exit(SKIPPED);
  }
  for (size_t i = 0; i < STEPS; i += 2) {
    pages_give(&pages, steps[i], STEP);
  }
}

static void require_purged_steps_stay_empty(char **steps) {
  size_t purged = 0;
  for (size_t i = 0; i < STEPS; i += 2) {
    size_t page = space_page(&pages.space, steps[i]);
    if (run_set_has(&pages.free, page) && !run_set_has(&pages.idle, page)) {
      REQUIRE(!wants_huge_pages(steps[i]));
      purged++;
    }
  }
  REQUIRE(purged >= STEPS / 8);
}

ISOLATED_TEST(pages_traded_for_a_lower_peak_are_not_filled_in_again) {
  char *steps[STEPS];
  riddle(steps);
  char *large = take_and_touch(STEP * STEPS / 2);
  require_purged_steps_stay_empty(steps);
  REQUIRE(wants_huge_pages(large + HUGE_PAGE));
}

ISOLATED_TEST(regrowing_asks_for_huge_pages_only_where_all_is_free) {
  char *steps[STEPS];
  riddle(steps);
  pages_purge(&pages, 0);
  for (size_t i = 0; i < STEPS / 4; i++) {
    take_and_touch(STEP);
  }
  require_purged_steps_stay_empty(steps);
  REQUIRE(wants_huge_pages(take_and_touch(2 * HUGE_PAGE / PAGE) + HUGE_PAGE));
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
      cmocka_unit_test(pages_traded_for_a_lower_peak_are_not_filled_in_again),
      cmocka_unit_test(regrowing_asks_for_huge_pages_only_where_all_is_free),
      cmocka_unit_test(a_mapping_in_the_way_opens_another_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
