/* scripts/skipped, on the log of a real CTest run. */
#include "support/shell.h"

TEST(lacks_a_right) {
  require("false");
}

TEST(lacks_a_package) {
  require_package("ed", "false");
}

static Outcome list_skips(const char *pattern) {
  return shell("echo 'add_test(inner skipped_test %s)' >CTestTestfile.cmake && ctest >log &&"
               "\"$SOURCE\"/scripts/skipped .",
               pattern);
}

TEST(a_skip_is_listed_with_its_reason) {
  Outcome outcome = list_skips("lacks_a_right");
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, "Skipped inner, lacks_a_right: this fails here: false\n");
}

TEST(a_skip_for_want_of_a_package_fails_the_run) {
  Outcome outcome = list_skips("lacks_a_package");
  assert_status(outcome, 1);
  assert_contains(outcome.out, "lacks_a_package: it needs the Debian package ed\n");
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lacks_a_right),
      cmocka_unit_test(lacks_a_package),
      cmocka_unit_test(a_skip_is_listed_with_its_reason),
      cmocka_unit_test(a_skip_for_want_of_a_package_fails_the_run),
  };
  cmocka_set_test_filter(argc > 1 ? argv[1] : "a_skip_*");
  return cmocka_run_group_tests(tests, NULL, NULL);
}
