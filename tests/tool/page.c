/* The HTML report in a real browser, and what every format says of figures that could mislead. */

#include "support/shell.h"

#define OLD_BENCH "\"$SOURCE\"/tests/tool/fixtures/0.1.0-bench.json"
#define SAMPLE(seconds) "{\"wall_s\": " #seconds ", \"peak_rss_bytes\": 1e7}"

static const char *browse(const char *results, const char *size, const char *steps) {
  require_package("chromium", "command -v chromium");
  shell_write("steps", steps);
  Outcome outcome = shell("croft report %s --html page.html >text &&"
                          "\"$SOURCE\"/tests/support/browser page.html %s <steps",
                          results, size);
  assert_status(outcome, 0);
  return outcome.out;
}

TEST(the_keyboard_reaches_each_workload_its_command_and_its_curves) {
  const char *seen = browse(OLD_BENCH, "1100 800",
                            "key Tab\nkey Enter\n"
                            "show opened: text('details[open] summary code')\n"
                            "key Space\n"
                            "show closed: all('details[open]').length\n"
                            "click summary | churn/large\nkey Tab\n"
                            "show field: document.activeElement.value\n"
                            "key Tab\n"
                            "show curve: text('polyline:focus') + ' ' + "
                            "getComputedStyle(document.activeElement).strokeWidth\n");
  assert_contains(seen, "opened: reuse/small\n");
  assert_contains(seen, "closed: 0\n");
  assert_contains(seen, "field: croft run --only malloc -- PROGRAM\n");
  assert_contains(seen, "curve: glibc 4px\n");
}

TEST(a_phone_opens_a_workload_by_a_tap_and_need_not_scroll_sideways) {
  assert_string_equal(browse(OLD_BENCH, "360 640",
                             "tap summary | reuse\n"
                             "show open: all('details[open]').length\n"
                             "show fits: document.documentElement.scrollWidth <= 360\n"),
                      "open: 1\nfits: true\n");
}

TEST(a_ratio_that_the_medians_contradict_is_marked_and_explained) {
  /* b has the higher median, yet is faster in two of the three rounds. c is simply faster. */
  // clang-format off
  shell_write("odd.json", "{\"version\": 1, \"results\": ["
    "{\"workload\": \"w\", \"contender\": \"a\", \"samples\": [" SAMPLE(2) "," SAMPLE(4) "," SAMPLE(9) "]},"
    "{\"workload\": \"w\", \"contender\": \"b\", \"samples\": [" SAMPLE(1) "," SAMPLE(5) "," SAMPLE(6) "]},"
    "{\"workload\": \"w\", \"contender\": \"c\", \"samples\": [" SAMPLE(1) "," SAMPLE(2) "," SAMPLE(4.5) "]}]}");
  // clang-format on
  const char *text = shell("croft report odd.json").out;
  assert_contains(text, "~0.75x*");
  assert_contains(text, "0.50x ");
  assert_contains(text, "\n* not the ratio of the medians");
  assert_contains(shell("croft report odd.json --markdown -").out,
                  "`*` not the ratio of the medians");
  const char *seen = browse("odd.json", "",
                            "show cells: text('td:last-child')\n"
                            "show legend: text('.legend')\n");
  assert_contains(seen, "cells: |~0.75x*|0.50x|");
  assert_contains(seen, "* not the ratio of the medians");
}

TEST(a_simulation_that_looks_best_is_set_apart_and_named_in_the_verdict) {
  // clang-format off
  shell_write("model.json", "{\"version\": 1, \"results\": ["
    "{\"workload\": \"w\", \"contender\": \"a\", \"headline\": \"heap_growth_bytes\", \"repeatable\": true,"
    " \"heap_growth_bytes\": 400, \"wall_s\": 1, \"peak_rss_bytes\": 1},"
    "{\"workload\": \"w\", \"contender\": \"lea\", \"model\": true,"
    " \"heap_growth_bytes\": 100, \"wall_s\": 1, \"peak_rss_bytes\": 1},"
    "{\"workload\": \"w\", \"contender\": \"b\","
    " \"heap_growth_bytes\": 200, \"wall_s\": 1, \"peak_rss_bytes\": 1}]}");
  // clang-format on
  const char *seen = browse("model.json", "",
                            "show verdict: text('.verdict')\n"
                            "show aside: text('table:first-child .aside th')\n"
                            "show green: text('td.good')\n");
  assert_contains(seen,
                  "verdict: b wins over a, with 50% less heap growth. lea shows 50% less heap "
                  "growth than that, but is only a simulation, and cannot win.\n");
  assert_contains(seen, "aside: For reference, and not in the verdict|");
  assert_contains(seen, "green: 0.50x\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_keyboard_reaches_each_workload_its_command_and_its_curves),
      cmocka_unit_test(a_phone_opens_a_workload_by_a_tap_and_need_not_scroll_sideways),
      cmocka_unit_test(a_ratio_that_the_medians_contradict_is_marked_and_explained),
      cmocka_unit_test(a_simulation_that_looks_best_is_set_apart_and_named_in_the_verdict),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
