/* What a report says of many tables together, and how its page opens. */

#include "results.h"

#define OLD_BENCH "\"$SOURCE\"/tests/tool/fixtures/0.1.0-bench.json"

typedef struct MadeRow {
  const char *workload, *contender;
  double seconds, mebibytes; /* no time stands for a failure */
} MadeRow;

/* Saves three equal rounds of each as made.json, and converts that to r.json. */
static void save(const MadeRow *rows, size_t count) {
  json_t *results = json_array();
  for (const MadeRow *row = rows; row < rows + count; row++) {
    json_t *sample =
        json_pack("{sf sf}", "wall_s", row->seconds, "peak_rss_bytes", row->mebibytes * 1048576);
    json_array_append_new(results,
                          json_pack("{ss ss ss* s[OOO]}", "workload", row->workload, "contender",
                                    row->contender, "error", row->seconds == 0 ? "crashed" : NULL,
                                    "samples", sample, sample, sample));
  }
  shell_write("made.json", json_dumps(json_pack("{si so}", "version", 1, "results", results), 0));
  assert_status(shell("croft report made.json --json r.json"), 0);
}

#define SAVE(...) save((MadeRow[]){__VA_ARGS__}, sizeof((MadeRow[]){__VA_ARGS__}) / sizeof(MadeRow))

static json_t *summary(void) {
  return json_array_get(json_object_get(saved(), "summaries"), 0);
}

static json_t *standing(size_t index) {
  return json_array_get(json_object_get(summary(), "contenders"), index);
}

static void save_three_workloads(void) {
  SAVE({"w/1", "system", 8, 10}, {"w/1", "a", 1, 20}, {"w/1", "b", 4, 40}, {"w/2", "system", 2, 10},
       {"w/2", "a", 2, 20}, {"w/2", "b", 1, 40}, {"v", "extra", 9, 99}, {"v", "system", 4, 10},
       {"v", "a", 1, 20}, {"v", "b", 4, 40});
}

TEST(means_are_geometric_and_the_best_peer_is_each_workloads_own) {
  save_three_workloads();
  assert_int_equal(size_of(summary(), "workloads"), 3);
  assert_int_equal(size_of(summary(), "contenders"), 3);
  json_t *a = standing(1), *to_peer = json_object_get(a, "to_best_peer");
  assert_float_equal(number_of(a, "ratio"), 0.31498, 1e-5); /* the cube root of 1/8 * 1 * 1/4 */
  assert_float_equal(number_of(a, "memory_ratio"), 2, 1e-5);
  assert_float_equal(number_of(a, "best_in"), 2, 0);
  assert_float_equal(number_of(to_peer, "mean"), 0.5, 1e-5); /* of 1/4, 2 and 1/4 */
  assert_float_equal(number_of(to_peer, "median"), 0.25, 1e-5);
  assert_float_equal(number_of(to_peer, "nine_in_ten"), 2, 1e-5);
  assert_float_equal(number_of(to_peer, "worst"), 2, 1e-5);
  assert_string_equal(text_of(to_peer, "worst_workload"), "w/2");
  assert_string_equal(text_of(summary(), "sentence"),
                      "In the mean of 3 workloads, a is ahead: it takes 50% less time than b, the "
                      "next best. a takes 2.0 times the memory of system, the smallest.");
  assert_contains(shell("croft report made.json").out, "\n  w/1   a, with 2.0 times the memory of");
  assert_contains(shell("croft report made.json --markdown -").out,
                  "\n| a | 0.50x | 2.00x | 2.00x in w/2 | 2.00x |\n");
}

TEST(a_contender_that_failed_anywhere_has_no_mean) {
  SAVE({"1", "system", 0, 0}, {"1", "a", 1, 10}, {"1", "b", 2, 10}, {"2", "system", 0.1, 10},
       {"2", "a", 1, 10}, {"2", "b", 2, 10});
  assert_null(json_object_get(standing(0), "ratio"));
  assert_contains(text_of(summary(), "sentence"), "system failed in some, and is left out.");
  assert_lacks(shell("croft report made.json --html -").out, "nan");
}

/* The text of the title, the heading, the first verdict and the first caption, in their order. */
static const char *opening(const char *file) {
  return shell("croft report %s --html - | grep -oE \"<(title|h1|figcaption|caption|p "
               "class='verdict')>[^<]*\" |"
               "head -n 4 | cut -d'>' -f2",
               file)
      .out;
}

TEST(a_page_opens_with_what_was_run_then_the_answer_then_time_against_memory) {
  save_three_workloads();
  const char *text = opening("made.json");
  assert_contains(text, "Allocators compared on 3 workloads: w and v\nIn the mean of 3 workloads");
  assert_contains(text, "the smallest.\nTime against memory \n");

  SAVE({"sort big/file", "system", 2, 10}, {"sort big/file", "a", 1, 23});
  assert_string_equal(opening("made.json"),
                      "Allocators compared on sort big/file\nAllocators compared on sort big/file\n"
                      "a wins over system, with 50% less time and 2.3 times the memory.\n"
                      "Time against memory \n");

  SAVE({"1", "a", 2, 10}, {"1", "b", 1, 10}, {"2", "c", 1, 10}, {"2", "b", 1, 10});
  assert_contains(opening("made.json"),
                  "Of these 2 comparisons, b wins 1 and 1 has no clear winner.");
}

TEST(simulations_are_marked_and_do_not_beat_real_contenders) {
  assert_contains(shell("croft report " OLD_BENCH).out, "\n  lea (simulated) ");
  assert_contains(shell("croft report --markdown - " OLD_BENCH).out, "\n| lea (simulated) |");
  const char *html = shell("croft report --html - " OLD_BENCH).out;
  assert_contains(html, "lea <small>(simulated)</small>");
  assert_contains(html, ">lea (simulated)</text>");
  assert_lacks(html, "lea wins");
}

TEST(every_line_of_the_memory_chart_has_a_label) {
  shell("croft report --html page \"$SOURCE\"/tests/tool/fixtures/0.1.0-compare.json");
  const char *lines = shell("grep '<polyline' page | sed 's/<[^>]*>//g' | sort").out;
  assert_contains(lines, "croft\n");
  assert_string_equal(shell("grep \" named'\" page | sed 's/<[^>]*>//g' | sort").out, lines);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(means_are_geometric_and_the_best_peer_is_each_workloads_own),
      cmocka_unit_test(a_contender_that_failed_anywhere_has_no_mean),
      cmocka_unit_test(a_page_opens_with_what_was_run_then_the_answer_then_time_against_memory),
      cmocka_unit_test(simulations_are_marked_and_do_not_beat_real_contenders),
      cmocka_unit_test(every_line_of_the_memory_chart_has_a_label),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
