/* What a row's samples say about one figure, alone and beside another row. */
#pragma once

#include "measure/results.h"

/* With no samples, `count` is zero and the rest is NAN. */
typedef struct FigureSummary {
  size_t count;
  double median, least, most;
  double spread; /* half the interquartile range */
} FigureSummary;

typedef enum Difference {
  DIFFERENCE_UNKNOWN, /* too few runs to tell */
  DIFFERENCE_UNCLEAR,
  DIFFERENCE_LOWER,
  DIFFERENCE_HIGHER,
} Difference;

/* Any of the numbers may be NAN. */
typedef struct Ratio {
  double value;
  double low, high; /* the 99% confidence interval */
  Difference difference;
} Ratio;

FigureSummary summarize(const Row *row, const char *figure);

/* `row` over `reference`, from their runs in the same rounds. */
Ratio compare_rows(const ResultTable *table, const Row *row, const Row *reference,
                   const char *figure);

/* The same, but inverted where more is better, so that a lower ratio is always the better one. */
Ratio compare_costs(const ResultTable *table, const Row *row, const Row *reference,
                    const char *figure);

void sort_ascending(double *values, size_t count);

/* Interpolates between neighbours. There must be a value. */
double quantile(const double *sorted, size_t count, double fraction);
