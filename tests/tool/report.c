/* croft report: the verdicts, the formats, and reading saved results. */

#include "results.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIXTURE "$SOURCE/tests/tool/fixtures/version-1.json"

typedef struct Made {
  const char *name;
  double seconds, mebibytes;
  double noise; /* multiplies the usual wobble */
} Made;

/* Saves ten rounds in which each row's time wobbles by a few percent, and renders them. */
static const char *judge(const Made *rows, size_t count) {
  json_t *results = json_array();
  for (size_t i = 0; i < count; i++) {
    json_t *samples = json_array();
    for (size_t round = 0; round < 10; round++) {
      double step = (double)((round + 2 * i) % 5);
      double wobble = 1 + 0.02 * (step + rows[i].noise * (step - 2));
      json_array_append_new(samples, json_pack("{sf sf}", "wall_s", rows[i].seconds * wobble,
                                               "peak_rss_bytes", rows[i].mebibytes * 1048576));
    }
    json_array_append_new(results,
                          json_pack("{ss ss ss+ so}", "workload", "w", "contender", rows[i].name,
                                    "use", "use ", rows[i].name, "samples", samples));
  }
  shell_write("made.json", json_dumps(json_pack("{si so}", "version", 1, "results", results), 0));
  return shell("croft report made.json").out;
}

#define JUDGE(...) judge((Made[]){__VA_ARGS__}, sizeof((Made[]){__VA_ARGS__}) / sizeof(Made))

TEST(croft_can_lose) {
  assert_contains(JUDGE({"system", 1, 100}, {"croft", 0.8, 100}, {"other", 0.5, 150}),
                  "other wins over system, with 51% less time and 50% more memory.\n  use other\n");
  assert_contains(JUDGE({"system", 1, 100}, {"croft", 1.5, 100}),
                  "system wins, with the least time.\n  use system\n");
}

TEST(the_price_of_speed_is_named) {
  assert_contains(JUDGE({"system", 1, 100}, {"a", 1.5, 80}),
                  "system wins, with the least time, though a uses 20% less memory.");
  assert_contains(JUDGE({"system", 1, 230}, {"fast", 0.5, 230}, {"small", 0.9, 100}),
                  "no clear change in memory. It takes 2.3 times the memory of small.\n");
}

TEST(memory_decides_between_rows_that_are_as_fast) {
  assert_contains(JUDGE({"system", 1, 100}, {"a", 0.5, 100}, {"b", 0.502, 70}),
                  "b wins over system");
  assert_contains(JUDGE({"system", 1, 100}, {"a", 1, 70}),
                  "a wins over system, with no clear change in time and 30% less memory.");
  assert_contains(JUDGE({"system", 1, 100}, {"a", 1, 170}), "system stays ahead");
}

TEST(a_winner_is_clearly_ahead_of_the_baseline_in_something) {
  assert_contains(JUDGE({"system", 1, 100}, {"a", 0.85, 150}, {"b", 0.85, 120, .noise = 10}),
                  "a wins over system");
}

TEST(noise_is_not_a_win) {
  assert_contains(JUDGE({"system", 1, 100}, {"croft", 0.99, 100.1}),
                  "There is no clear difference in time or memory between system and croft.");
  assert_contains(JUDGE({"system", 1, 100}, {"a", 0.5, 100}, {"b", 0.502, 100}),
                  "though it is not clearly ahead of");
}

TEST(a_baseline_that_looks_far_behind_does_not_win_by_noise) {
  assert_contains(
      JUDGE({"system", 1, 100}, {"a", 0.75, 200, .noise = 22}),
      "than system, but there were too few runs to tell. It takes 2.0 times the memory");
}

TEST(a_row_that_looks_better_than_the_winner_is_accounted_for) {
  const char *text = JUDGE({"system", 1, 100}, {"a", 0.75, 100, .noise = 22}, {"b", 0.9, 100});
  assert_contains(text, "b wins over system");
  assert_contains(text, " a seems better still in time, but its runs varied too much to tell.");
  assert_lacks(JUDGE({"system", 1, 100}, {"a", 0.5, 100}, {"b", 0.502, 70}), "better still");
}

TEST(a_wild_spread_is_not_given_as_a_number) {
  shell_write(
      "wild.json",
      "{\"version\": 1, \"results\": [{\"workload\": \"w\", \"contender\": \"c\", \"samples\": ["
      "{\"wall_s\": 1, \"peak_rss_bytes\": 1}, {\"wall_s\": 1, \"peak_rss_bytes\": 1},"
      "{\"wall_s\": 42, \"peak_rss_bytes\": 1}]}]}");
  for (const char *const *how = (const char *const[]){"", "--markdown -", "--html -", NULL}; *how;
       how++) {
    const char *text = shell("croft report wild.json %s", *how).out;
    assert_contains(text, "too few runs to tell");
    assert_lacks(text, "1025");
  }
}

TEST(rows_no_worse_in_both_are_marked_and_the_frontier_is_drawn) {
  const char *text =
      JUDGE({"system", 1, 100}, {"both", 0.8, 90}, {"fast", 0.5, 150}, {"small", 2, 50});
  assert_contains(text, "\n! both ");
  assert_contains(text, "\n  fast ");
  assert_contains(text, "\n  small ");
  assert_string_equal(shell("croft report made.json --html - | grep \"class='best'\" | "
                            "sed 's/<[^>]*>//g'")
                          .out,
                      "both\nfast\nsmall\n");
}

TEST(a_version_1_file_still_opens) {
  Outcome outcome = shell("croft report " FIXTURE);
  assert_status(outcome, 0);
  assert_contains(outcome.out, "fast wins over system, with 50% less time and 25% more memory.");
  assert_contains(outcome.out, "broken failed: was killed by SIGSEGV");
  assert_contains(outcome.out, "lea wins over bsd, with 54% less heap growth.");
  assert_contains(shell("croft report --csv - " FIXTURE).out,
                  "\n\"lua5.4 job.lua\",0,fast,,3,no,1,0.0125,0.5,52428800,0,1.25,");
  assert_contains(shell("croft report --markdown - " FIXTURE).out,
                  "\n| fast | 1.00 s ±1% (0.50x) | 50.0 MiB ±0% (1.25x) |");
  const char *html = shell("croft report --html - " FIXTURE).out;
  assert_contains(html, "<polyline");
  assert_lacks(html, "nan");
  assert_lacks(html, "http:");
  assert_lacks(html, "https:");
}

/* Ratios are worked out again from rounded samples, so their last digits may differ. */
static void assert_alike(json_t *old, json_t *new) {
  const char *key;
  size_t index;
  json_t *value;
  json_object_foreach(old, key, value) {
    assert_alike(value, json_object_get(new, key));
  }
  json_array_foreach(old, index, value) {
    assert_alike(value, json_array_get(new, index));
  }
  assert_int_equal(json_array_size(old), json_array_size(new));
  if (json_is_number(old)) {
    double was = json_number_value(old), error = json_number_value(new) - was;
    assert_true(json_is_number(new) && error * error <= 1e-16 * was * was);
  } else if (!json_is_object(old) && !json_is_array(old)) {
    assert_true(json_equal(old, new));
  }
}

/* Every member of every entry comes back with the value that it had. */
TEST(files_written_by_0_1_0_open_whole) {
  for (const char *const *name = (const char *const[]){"compare", "bench", "replay", NULL}; *name;
       name++) {
    assert_status(shell("cp \"$SOURCE\"/tests/tool/fixtures/0.1.0-%s.json old.json && croft report "
                        "old.json --json r.json --csv r.csv --markdown r.md --html r.html",
                        *name),
                  0);
    json_t *old = json_loads(shell("cat old.json").out, 0, NULL), *new = saved();
    assert_true(size_of(old, "results") >= 3);
    const char *kept[] = {"date", "machine", "interrupted", "results"};
    for (size_t i = 0; i < sizeof kept / sizeof kept[0]; i++) {
      assert_alike(json_object_get(old, kept[i]), json_object_get(new, kept[i]));
    }
  }
}

TEST(saved_results_render_exactly_as_the_run_did) {
  Outcome outcome =
      shell("croft compare --runs 4 --with system,croft,libgc --json a.json --csv a.csv "
            "--markdown a.md --html a.html sleep 0.01 >a.txt && "
            "croft report a.json --csv b.csv --markdown b.md --html b.html >b.txt && "
            "for type in txt md html; do diff a.$type b.$type || exit; done");
  assert_status(outcome, 0);
}

TEST(names_and_command_lines_stay_text) {
  assert_status(
      shell("croft compare --runs 3 --json r.json --with '@SUM(1)=system,<b>*x*|[a](b)=system' "
            "-- sh -c 'printf \"<i>\\033[2J\" >&2; exit 1' '</pre><script>`x`' \"$(printf 'a\\n# "
            "b\\377')\""),
      0);
  assert_contains(text_of(result(0), "workload"), "a # b\\xff");
  const char *html = shell("croft report r.json --html -").out;
  assert_contains(html, "&lt;/pre&gt;&lt;script&gt;");
  assert_lacks(html, "<script");
  assert_lacks(html, "<b>");
  assert_lacks(html, "<i>");
  const char *markdown = shell("croft report r.json --markdown - | grep -v '^    '").out;
  assert_contains(markdown, "| &lt;b&gt;\\*x\\*\\|\\[a\\](b) ");
  assert_lacks(markdown, "<");
  assert_lacks(markdown, "\n# b");
  assert_contains(shell("croft report r.json --csv -").out, ",'@SUM(1),");
  assert_lacks(shell("croft report r.json").out, "\033");
}

TEST(a_file_as_an_editor_saves_it_reads_the_same) {
  assert_string_equal(
      shell("{ printf '\\357\\273\\277'; sed 's/$/\\r/' " FIXTURE "; } | croft report -").out,
      shell("croft report " FIXTURE).out);
}

TEST(a_file_that_cannot_be_used_is_refused_with_the_cause) {
#define ONE(members) "{\"version\": 1, \"results\": [{\"workload\": \"w\", " members "}]}"
  const char *files[][2] = {
      {"", "bad.json:1: not valid JSON"},
      {"{\n\"version\": 1,\n\"results\": [", "bad.json:3: not valid JSON"},
      {"[1]", "not from croft's --json"},
      {"{\"version\": 2, \"results\": []}", "needs a newer croft"},
      {ONE("\"contender\": 3"), "\"contender\" must be a string"},
      {ONE("\"contender\": \"c\", \"wall_s\": \"1\", \"peak_rss_bytes\": 1"), "\"wall_s\""},
      {ONE("\"contender\": \"c\", \"wall_s\": 1e300, \"peak_rss_bytes\": 1"), "\"wall_s\""},
      {ONE("\"contender\": \"c\", \"samples\": [{\"wall_s\": 1}]"), "\"peak_rss_bytes\""},
      {ONE("\"contender\": \"c\", \"headline\": \"<b>\""), "\"headline\""}};
  for (size_t i = 0; i < sizeof files / sizeof files[0]; i++) {
    shell_write("bad.json", files[i][0]);
    Outcome outcome = shell("croft report bad.json");
    assert_status(outcome, 2);
    assert_contains(outcome.err, files[i][1]);
  }
  assert_contains(shell("croft report missing.json").err, "'missing.json'");
  assert_status(shell("cp " FIXTURE " in.json; croft report in.json --html ./in.json"), 2);
  assert_status(shell("cmp in.json " FIXTURE), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(croft_can_lose),
      cmocka_unit_test(the_price_of_speed_is_named),
      cmocka_unit_test(memory_decides_between_rows_that_are_as_fast),
      cmocka_unit_test(a_winner_is_clearly_ahead_of_the_baseline_in_something),
      cmocka_unit_test(noise_is_not_a_win),
      cmocka_unit_test(rows_no_worse_in_both_are_marked_and_the_frontier_is_drawn),
      cmocka_unit_test(a_version_1_file_still_opens),
      cmocka_unit_test(a_baseline_that_looks_far_behind_does_not_win_by_noise),
      cmocka_unit_test(a_row_that_looks_better_than_the_winner_is_accounted_for),
      cmocka_unit_test(a_wild_spread_is_not_given_as_a_number),
      cmocka_unit_test(files_written_by_0_1_0_open_whole),
      cmocka_unit_test(saved_results_render_exactly_as_the_run_did),
      cmocka_unit_test(names_and_command_lines_stay_text),
      cmocka_unit_test(a_file_as_an_editor_saves_it_reads_the_same),
      cmocka_unit_test(a_file_that_cannot_be_used_is_refused_with_the_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
