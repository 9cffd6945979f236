/* The charts of the HTML report, as inline SVG. Each needs a table with a measured row. */
#pragma once

#include "measure/results.h"

#include <stdio.h>

/* Writes text for an element's content or a quoted attribute. */
void html_put_text(FILE *out, const char *text);

/* The CSS class, c0 to c9, that gives a row its colour in every chart. */
unsigned chart_colour(const ResultTable *table, const Row *row);

void chart_time_against_memory(FILE *out, const ResultTable *table);
void chart_each_run(FILE *out, const ResultTable *table, const char *figure);
void chart_memory_over_time(FILE *out, const ResultTable *table);
