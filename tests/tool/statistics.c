/* The confidence intervals, on simulated machines whose truth is known. */

#include "measure/statistics.h"
#include "support/test.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

static void add(Row *row, const char *figure, double value) {
  row->samples = row->samples != NULL ? row->samples : json_array();
  Measurement *sample = json_pack("{si}", "round", (int)row_rounds(row) + 1);
  json_array_append_new(row->samples, sample);
  sample_set(sample, figure, value);
}

static Row row_of(const char *figure, const double *values, size_t count) {
  Row row = {0};
  for (size_t i = 0; i < count; i++) {
    add(&row, figure, values[i]);
  }
  return row;
}

/* A shared machine: now and then its speed flips by 1.7, and a few runs are held up. */
static double noisy_run(double seconds) {
  static bool slow;
  slow ^= drand48() < 0.1;
  return seconds * (slow ? 1.7 : 1) * (1 + 0.05 * drand48()) * (drand48() < 0.03 ? 3 : 1);
}

/* Of 1000 comparisons, how many come out as `expected`. */
static int count_verdicts(size_t rounds, double true_ratio, Difference expected) {
  int count = 0;
  srand48(1);
  for (int i = 0; i < 1000; i++) {
    Row rows[2] = {{0}};
    for (size_t round = 0; round < rounds; round++) {
      int first = drand48() < 0.5;
      add(&rows[first], WALL_TIME, noisy_run(first ? true_ratio : 1));
      add(&rows[!first], WALL_TIME, noisy_run(first ? 1 : true_ratio));
    }
    count += compare_rows(&(ResultTable){0}, &rows[1], &rows[0], WALL_TIME).difference == expected;
  }
  return count;
}

TEST(a_contender_is_seldom_told_apart_from_itself) {
  const size_t rounds[] = {2, 3, 5, 8, 10, 30, 100};
  for (size_t i = 0; i < G_N_ELEMENTS(rounds); i++) {
    assert_in_range(count_verdicts(rounds[i], 1, DIFFERENCE_UNCLEAR), 975, 1000);
  }
}

TEST(a_real_difference_is_found_through_the_noise) {
  assert_in_range(count_verdicts(30, 0.9, DIFFERENCE_LOWER), 930, 1000);
  assert_in_range(count_verdicts(30, 1.1, DIFFERENCE_HIGHER), 930, 1000);
}

TEST(the_interval_is_students) {
  /* The logarithms of the ratios have mean 0.3 and standard error 0.0707. */
  Row ours = row_of("x", (double[]){exp(0.1), exp(0.2), exp(0.3), exp(0.4), exp(0.5)}, 5);
  Row theirs = row_of("x", (double[]){1, 1, 1, 1, 1}, 5);
  Ratio ratio = compare_rows(&(ResultTable){0}, &ours, &theirs, "x");
  assert_true(fabs(log(ratio.value) - 0.3) < 1e-9);
  assert_true(fabs(log(ratio.high) - 0.3 - 4.604 * sqrt(0.005)) < 1e-9);
  assert_int_equal(ratio.difference, DIFFERENCE_UNCLEAR);
}

TEST(one_run_proves_nothing_and_zeros_do_no_harm) {
  Row none = row_of("x", (double[]){0, 0, 0}, 3), some = row_of("x", (double[]){8, 8, 8}, 3);
  Row single = row_of("x", (double[]){1}, 1);
  assert_int_equal(compare_rows(&(ResultTable){0}, &single, &some, "x").difference,
                   DIFFERENCE_UNKNOWN);
  assert_int_equal(compare_rows(&(ResultTable){0}, &none, &some, "x").difference, DIFFERENCE_LOWER);
  assert_true(isnan(compare_rows(&(ResultTable){0}, &some, &none, "x").value));
}

TEST(a_summary_is_the_median_and_half_the_interquartile_range) {
  Row row = row_of("x", (double[]){100, 2, 4, 1, 3}, 5);
  FigureSummary summary = summarize(&row, "x");
  assert_true(summary.median == 3 && summary.spread == 1 && summary.least == 1 &&
              summary.most == 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_contender_is_seldom_told_apart_from_itself),
      cmocka_unit_test(a_real_difference_is_found_through_the_noise),
      cmocka_unit_test(the_interval_is_students),
      cmocka_unit_test(one_run_proves_nothing_and_zeros_do_no_harm),
      cmocka_unit_test(a_summary_is_the_median_and_half_the_interquartile_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
