#include "support/process.h"

#include "pages/run_set.h"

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
    size_t aligned = 0;
    while (aligned + 64 <= size && lowest_run(member + aligned, 64, 64) != 0) {
      aligned += 64;
    }
    assert_int_equal(run_set_find_aligned(&set, 64), aligned + 64 <= size ? aligned : NO_PAGE);
    assert_int_equal(run_set_count(&set, run), adding ? run_length(run) : 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_set_agrees_with_an_array_of_flags),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
