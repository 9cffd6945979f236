/* The page layer by itself: which pages it hands out, what it says of them, and what it gives back.
 */
#include "pages/chunks.h"
#include "pages/purge.h"
#include "pages/take.h"
#include "support/process.h"

static Pages pages;

static Taken take(size_t first, size_t count) {
  return pages_take(&pages, (Demand){first, count, count, DENSITY_IGNORED});
}

static Run filled(size_t count) {
  Run run = take(NO_PAGE, count).run;
  memset(pages_address(&pages, run.first), 1, run_length(run) * PAGE);
  return run;
}

ISOLATED_TEST(a_run_is_extended_only_while_it_is_in_use) {
  Run run = take(NO_PAGE, 3 * CHUNK_PAGES + 32).run;
  Run more = take(run.end, 16).run;
  REQUIRE(more.first == run.end && run_length(more) == 16);
  pages_give(&pages, (Run){run.first, more.end});
  pages_trim(&pages, 0);
  chunks_unmap_clean(&pages);
  REQUIRE(run_length(take(more.end, 16).run) == 0);
}

ISOLATED_TEST(idle_pages_come_before_lower_clean_ones) {
  Run low = filled(64);
  filled(64);
  Run high = filled(64);
  pages_give(&pages, low);
  pages_trim(&pages, 0);
  pages_give(&pages, high);
  REQUIRE(take(NO_PAGE, 64).run.first == high.first && take(NO_PAGE, 64).run.first == low.first);
}

ISOLATED_TEST(idle_pages_that_do_not_fit_go_before_a_new_peak) {
  Run runs[6];
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    runs[i] = filled(4 * CHUNK_PAGES);
  }
  for (size_t i = 0; i < COUNT_OF(runs); i += 2) {
    pages_give(&pages, runs[i]);
  }
  filled(12 * MIB / PAGE);
  REQUIRE(pages.peak == 48 * MIB && pages_free(&pages) == 12 * MIB);
}

ISOLATED_TEST(the_owners_reserve_outlasts_the_allowance_and_time) {
  pages.reserve = 40 * MIB;
  pages_give(&pages, take(NO_PAGE, 100 * MIB / PAGE).run);
  for (int tick = 0; tick < 20; tick++) {
    pages_advance(&pages, 1);
    pages_settle(&pages, 0, NO_DEADLINE);
  }
  REQUIRE(pages_free(&pages) > 38 * MIB && pages_free(&pages) <= 40 * MIB);
}

ISOLATED_TEST(pages_are_zero_outside_the_stale_part_and_the_books_balance) {
  Run held[40] = {0};
  uint64_t seed = 1;
  size_t used = 0;
  for (size_t step = 0; step < 1500; step++) {
    Run *run = &held[random_below(&seed, COUNT_OF(held))];
    if (run->first < run->end) {
      used -= run_length(*run) * PAGE;
      pages_give(&pages, *run);
    }
    size_t least = random_size(&seed, 0, 11);
    Taken taken =
        pages_take(&pages, (Demand){NO_PAGE, least, 2 * least, (Density)random_below(&seed, 3)});
    *run = taken.run;
    used += run_length(*run) * PAGE;
    REQUIRE(run_length(*run) >= least && pages_used(&pages) == used);
    for (size_t page = run->first; page < run->end; page += 1 + step % 2 * 7) {
      char *byte = pages_address(&pages, page) + 8;
      REQUIRE(*byte == 0 || (page >= taken.stale.first && page < taken.stale.end));
      *byte = 1;
    }
    step % 100 == 0 ? (void)pages_trim(&pages, 0) : pages_settle(&pages, 0, NO_DEADLINE);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_is_extended_only_while_it_is_in_use),
      cmocka_unit_test(idle_pages_come_before_lower_clean_ones),
      cmocka_unit_test(idle_pages_that_do_not_fit_go_before_a_new_peak),
      cmocka_unit_test(the_owners_reserve_outlasts_the_allowance_and_time),
      cmocka_unit_test(pages_are_zero_outside_the_stale_part_and_the_books_balance),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
