/* How figures are named, ordered and written for people. */
#pragma once

#include "measure/statistics.h"
#include "support/format.h"
#include "support/words.h"

/* "Wall time" for wall_s. */
Formatted figure_label(const char *figure);

/* In the unit that the figure's name gives. */
Formatted figure_format(const char *figure, double value);

/* "3%": the spread as a share of the median. Empty for a single run. */
Formatted spread_format(const FigureSummary *summary);

/* "0.62x", with "~" before it if the difference is not clear. Empty if there is no ratio. */
Formatted ratio_format(const Ratio *ratio);

/* Every figure in the table, the two that matter most first. */
Words table_figures(const ResultTable *table);

/* Without those that only break down another, such as user_s. Never fewer than two. */
Words table_main_figures(const ResultTable *table);
