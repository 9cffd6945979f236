/* The charts of the HTML report, as inline SVG. Each needs a table with a measured row. */
#pragma once

#include "report/overview.h"

#include <stdio.h>

typedef struct HtmlPage {
  FILE *out;
  GPtrArray *contenders; /* a contender's place here gives it one colour in every chart */
} HtmlPage;

/* The number of the CSS class, c0 to c9. */
unsigned page_colour(const HtmlPage *page, const char *contender);

void chart_time_against_memory(const HtmlPage *page, const ResultTable *table);
void chart_means(const HtmlPage *page, const TableGroup *group);
void chart_each_run(const HtmlPage *page, const ResultTable *table, const char *figure);
void chart_memory_over_time(const HtmlPage *page, const ResultTable *table);
