/* croft compare --metric. */

#include "results.h"

#define ONCE "croft compare --runs 1 --warmup 0 --with system --json r.json "

TEST(a_metric_is_the_first_group_of_the_last_match) {
  const struct {
    const char *pattern, *command;
    double value;
  } cases[] = {
      {"([0-9.]+) per second", "printf '1.5 per second\\r22.25 per second\\r\\n'", 22.25},
      {"^took ([0-9]+)$", "printf 'took 3\\r\\nit took 4\\r\\n'", 3},
      {"[0-9]*", "echo 12 and 34 more", 34},
      {"a=(\\d+)|b=([\\d.]+)", "echo a=1 b=2.5", 2.5},
      {"\\[([[:digit:]]+)\\] \\d", "echo [7] 8", 7},
      {"rate: (\\S+)", "echo rate: 1,234,567.5", 1234567.5},
      {"rate: (\\S+)", "echo rate: -2.5e-3.", -0.0025},
      {"n=([0-9]+)", "echo n=5 >&2", 5},
      {"n=([0-9]+)", "echo n=6; echo n=5 >&2", 6},
      {"n=([0-9]+)", "printf '\\0\\377n=8\\n'; seq 200000", 8},
      {"([0-9]+)", "seq 200000", 200000},
  };
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    shell_write("program", cases[i].command);
    assert_status(shell(ONCE "--metric 'm=%s' sh program", cases[i].pattern), 0);
    assert_float_equal(number_of(result(0), "m"), cases[i].value, 0);
  }
}

TEST(a_match_that_is_no_number_fails_the_contender) {
  const char *texts[] = {"fast", "12,5", "0,125", "1.2.3", "0x10", "inf", "1e999", "."};
  for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
    assert_status(shell(ONCE "--metric 'm=is (.*)' echo is %s", texts[i]), 1);
    assert_failed(result(0), "which is not a number");
  }
}

TEST(other_lines_of_the_output_do_not_become_figures) {
  shell(ONCE "--metric 'm=m=([0-9]+)' printf 'm=1\\nwall_s=99\\nother=3\\n'");
  assert_true(number_of(result(0), "wall_s") < 99);
  assert_null(json_object_get(result(0), "other"));
}

TEST(the_output_is_still_shown_on_request) {
  assert_contains(shell(ONCE "--show-output --metric 'm=[0-9]+' expr 4000 + 321").out, "4321\n");
}

static const char *verdict_with(const char *options) {
  Outcome outcome =
      shell("croft compare --runs 3 --warmup 0 --json r.json --metric 'served=[0-9]+' "
            "--with a=system:N=200,b=system:N=300,c=system:N=100 %s printenv N",
            options);
  assert_status(outcome, 0);
  assert_string_equal(shell("croft report r.json").out, outcome.out);
  return outcome.out;
}

TEST(a_metric_has_the_statistics_of_time_and_decides_once_it_has_a_direction) {
  assert_contains(verdict_with("--more-is-better served"), "b wins over a, with 50% more served");
  json_t *ratio = json_object_get(json_object_get(result(1), "ratios"), "served");
  assert_float_equal(number_of(ratio, "value"), 1.5, 1e-6);
  assert_true(json_is_true(json_object_get(ratio, "clear")));
  assert_true(json_is_false(json_object_get(result(2), "no_worse")));
  assert_contains(shell("croft report r.json --html -").out, "<td class='good'>1.50x");

  assert_contains(verdict_with("--less-is-better served"), "c wins over a, with 50% less served");
  assert_contains(shell("croft report r.json --html -").out, "<td class='bad'>1.50x");

  assert_lacks(verdict_with(""), " served");
  assert_contains(shell("croft report r.json --html -").out, "<td>1.50x");
}

TEST(bad_input_is_named_before_anything_runs) {
  const char *mistakes[][2] = {
      {"--metric '[0-9]+'", "NAME=REGEX"},
      {"--metric m=", "NAME=REGEX"},
      {"--metric 'Per Second=[0-9]+'", "'Per Second'"},
      {"--metric 'samples=[0-9]+'", "'samples'"},
      {"--metric 'cpu_s=[0-9]+'", "always measured"},
      {"--metric 'm=([0-9]+'", "not a POSIX extended regular expression"},
      {"--metric m=1 --metric m=2", "two metrics are named 'm'"},
      {"--metric m=1 --more-is-better n", "'n'"},
      {"--metric m=1 --more-is-better m --less-is-better m", "cannot both"},
      {"--ready true", "needs a --client"},
      {"--settle 1", "needs a --client"},
      {"--client true --settle soon", "'soon'"},
      {"--client ''", "needs a shell command"},
      {"--client --ready true", "needs a shell command"},
      {"--client true --client true", "only once"}};
  for (size_t i = 0; i < sizeof mistakes / sizeof mistakes[0]; i++) {
    Outcome outcome = shell("croft compare %s touch ran", mistakes[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, mistakes[i][1]);
  }
  assert_status(shell("test -e ran"), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_metric_is_the_first_group_of_the_last_match),
      cmocka_unit_test(a_match_that_is_no_number_fails_the_contender),
      cmocka_unit_test(other_lines_of_the_output_do_not_become_figures),
      cmocka_unit_test(the_output_is_still_shown_on_request),
      cmocka_unit_test(a_metric_has_the_statistics_of_time_and_decides_once_it_has_a_direction),
      cmocka_unit_test(bad_input_is_named_before_anything_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
