/* How figures are named, ordered and written for people. */
#pragma once

#include "measure/statistics.h"
#include "support/format.h"

#include <glib.h>

/* "Wall time" for wall_s. */
Formatted figure_label(const char *figure);

/* For a sentence: "time", "memory", "heap growth". */
Formatted figure_noun(const char *figure);

bool figure_is_size(const char *figure);

/* In the unit that the figure's name gives. */
Formatted figure_format(const char *figure, double value);

/* What a table shows for one figure of one row. It is all empty if the row lacks the figure. */
typedef struct FigureCell {
  double median;
  Formatted value;
  Formatted spread; /* "3%" of the median; "?" if the runs are too few to tell; empty for one run */
  /* To the baseline, for which it is empty. "~" leads if the difference is not clear, and "*"
   * follows if the medians tell another story. */
  Formatted ratio;
  int merit; /* 1 if the ratio is clearly for the better, -1 if for the worse, and otherwise 0 */
} FigureCell;

FigureCell figure_cell(const ResultTable *table, const Row *row, const char *figure);

typedef struct Phrase {
  char text[96];
} Phrase;

/* "38% less time", "2.5 times the memory"; and then "than" or "of", if `with_link`. */
Phrase describe_ratio(double ratio, const char *noun, bool with_link);

/* "0.62x", or nothing for NAN. */
Formatted ratio_format(double ratio);

/* Adds every figure in the table to a list of names, the two that matter most first. */
GPtrArray *table_figures(const ResultTable *table, GPtrArray *names);

/* A new list, without those that only break down another, such as user_s. Never fewer than two. */
GPtrArray *table_main_figures(const ResultTable *table);
