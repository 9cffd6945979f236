/* How figures are named, ordered and written for people. */
#pragma once

#include "measure/statistics.h"
#include "support/format.h"
#include "support/words.h"

/* "Wall time" for wall_s. */
Formatted figure_label(const char *figure);

/* For a sentence: "time", "memory", "heap growth". */
Formatted figure_noun(const char *figure);

bool figure_is_size(const char *figure);

/* In the unit that the figure's name gives. */
Formatted figure_format(const char *figure, double value);

/* "3%": the spread as a share of the median. Empty for a single run, and "?" if it is unknown. */
Formatted spread_format(const FigureSummary *summary);

/* Whether the runs differ so much that there are too few of them to tell by how much. */
bool spread_is_unknown(const FigureSummary *summary);

/* 1 if the ratio is clearly for the better, -1 if clearly for the worse, and otherwise 0. */
int ratio_merit(const ResultTable *table, const char *figure, const Ratio *ratio);

typedef struct Phrase {
  char text[96];
} Phrase;

/* "38% less time", "2.5 times the memory"; and then "than" or "of", if `with_link`. */
Phrase describe_ratio(double ratio, const char *noun, bool with_link);

/* "0.62x", with "~" before it if the difference is not clear. Empty if there is no ratio. */
Formatted ratio_format(const Ratio *ratio);

/* Every figure in the table, the two that matter most first. */
Words table_figures(const ResultTable *table);

/* Without those that only break down another, such as user_s. Never fewer than two. */
Words table_main_figures(const ResultTable *table);
