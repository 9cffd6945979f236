/* A shared machine changes speed for seconds at a time. So rows are compared round by round, which
 * cancels the drift, and by a trimmed mean, which ignores the rounds that a change cut through. */

#include "measure/statistics.h"
#include "support/lists.h"

#include <math.h>
#include <stdlib.h>

/* A smaller difference is not called clear, however sure: moving code or the stack causes as much.
 */
static const double LEAST_DIFFERENCE = 0.01;

/* The kernel counts resident pages in batches, so identical runs can differ by this much. */
static const double LEAST_MEMORY_DIFFERENCE = 256 << 10;

/* With fewer rounds, trimming would cost more certainty than it gains. */
enum { LEAST_TO_TRIM = 8, TRIMMED_SHARE = 5 };

typedef struct Estimate {
  double center, margin;
} Estimate;

DEFINE_ORDER(ascending, ASCENDING, double, *item)

void sort_ascending(double *values, size_t count) {
  qsort(values, count, sizeof *values, ascending);
}

double quantile(const double *sorted, size_t count, double fraction) {
  double place = fraction * (double)(count - 1);
  double below = sorted[(size_t)floor(place)], above = sorted[(size_t)ceil(place)];
  return below + (above - below) * (place - floor(place));
}

FigureSummary summarize(const Row *row, const char *figure) {
  g_autofree double *values = g_new0(double, row_rounds(row));
  size_t count = 0;
  for (size_t i = 0; i < row_rounds(row); i++) {
    values[count] = sample_get(json_array_get(row->samples, i), figure);
    count += isnan(values[count]) ? 0 : 1;
  }
  FigureSummary summary = {count, NAN, NAN, NAN, NAN};
  if (count > 0) {
    sort_ascending(values, count);
    summary.median = quantile(values, count, 0.5);
    summary.least = values[0];
    summary.most = values[count - 1];
    summary.spread = (quantile(values, count, 0.75) - quantile(values, count, 0.25)) / 2;
  }
  return summary;
}

/* Student's t for a two-sided 99% interval: exact values, then the Cornish-Fisher expansion. */
static double student_t(size_t freedom) {
  static const double exact[] = {NAN,   63.657, 9.925, 5.841, 4.604,
                                 4.032, 3.707,  3.499, 3.355, 3.25};
  double n = (double)freedom;
  return freedom < G_N_ELEMENTS(exact) ? exact[freedom] : 2.5758 + 4.9165 / n + 8.8348 / (n * n);
}

/* The trimmed mean, with Tukey and McLaughlin's interval. */
static Estimate estimate(double *values, size_t count) {
  sort_ascending(values, count);
  size_t cut = count >= LEAST_TO_TRIM ? count / TRIMMED_SHARE : 0;
  size_t kept = count - 2 * cut;
  double sum = 0;
  for (size_t i = cut; i < count - cut; i++) {
    sum += values[i];
  }
  double low = values[cut], high = values[count - cut - 1];
  double clamped_mean = (sum + (double)cut * (low + high)) / (double)count;
  double squares = 0;
  for (size_t i = 0; i < count; i++) {
    squares += pow(fmin(fmax(values[i], low), high) - clamped_mean, 2);
  }
  double error = kept > 1 ? sqrt(squares / (double)(kept * (kept - 1))) : NAN;
  return (Estimate){sum / (double)kept, student_t(kept - 1) * error};
}

/* Fills both arrays with the figure's values in the rounds that both rows have. */
static size_t pair_up(const Row *row, const Row *reference, const char *figure, double *ours,
                      double *theirs) {
  size_t count = 0;
  for (size_t i = 0, j = 0; i < row_rounds(row) && j < row_rounds(reference);) {
    const Measurement *our = json_array_get(row->samples, i);
    const Measurement *their = json_array_get(reference->samples, j);
    double lead = sample_get(our, "round") - sample_get(their, "round");
    if (lead == 0) {
      ours[count] = sample_get(our, figure);
      theirs[count] = sample_get(their, figure);
      count += !isnan(ours[count]) && !isnan(theirs[count]);
    }
    i += lead <= 0;
    j += lead >= 0;
  }
  return count;
}

/* Zeros have no logarithm, so a figure that has them is compared by its differences. */
static Ratio estimate_ratio(double *ours, const double *theirs, size_t count, double typical) {
  bool positive = true;
  for (size_t i = 0; i < count; i++) {
    positive &= ours[i] > 0 && theirs[i] > 0;
  }
  for (size_t i = 0; i < count; i++) {
    ours[i] = positive ? log(ours[i] / theirs[i]) : ours[i] - theirs[i];
  }
  Estimate change = estimate(ours, count);
  double low = change.center - change.margin, high = change.center + change.margin;
  if (positive) {
    return (Ratio){.value = exp(change.center), .low = exp(low), .high = exp(high)};
  }
  double unit = typical > 0 ? typical : NAN;
  return (Ratio){.value = 1 + change.center / unit, .low = 1 + low / unit, .high = 1 + high / unit};
}

static Difference judge(const Ratio *ratio, double least) {
  if (isnan(ratio->low)) {
    return DIFFERENCE_UNKNOWN;
  }
  if (fabs(ratio->value - 1) < least || (ratio->low <= 1 && ratio->high >= 1)) {
    return DIFFERENCE_UNCLEAR;
  }
  return ratio->value < 1 ? DIFFERENCE_LOWER : DIFFERENCE_HIGHER;
}

Ratio compare_rows(const ResultTable *table, const Row *row, const Row *reference,
                   const char *figure) {
  g_autofree double *ours = g_new0(double, row_rounds(row));
  g_autofree double *theirs = g_new0(double, row_rounds(row));
  size_t count = pair_up(row, reference, figure, ours, theirs);
  double typical = summarize(reference, figure).median;
  Ratio ratio = {NAN, NAN, NAN, DIFFERENCE_UNKNOWN};
  if (count > 0) {
    ratio = estimate_ratio(ours, theirs, count, typical);
  }
  if (table->repeatable && table->headline != NULL && g_str_equal(figure, table->headline)) {
    ratio.low = ratio.high = ratio.value;
  }
  if (ratio.value < 0) {
    ratio.value = 0;
  }
  double least = g_str_equal(figure, PEAK_MEMORY) ? LEAST_MEMORY_DIFFERENCE / typical : 0;
  ratio.difference = judge(&ratio, fmax(least, LEAST_DIFFERENCE));
  return ratio;
}

Ratio compare_costs(const ResultTable *table, const Row *row, const Row *reference,
                    const char *figure) {
  bool inverse = table_direction(table, figure) == MORE_IS_BETTER;
  return compare_rows(table, inverse ? reference : row, inverse ? row : reference, figure);
}
