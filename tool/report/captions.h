/* The words around the tables, the same in every format. The caller frees what is not const. */
#pragma once

#include "measure/results.h"

#include <glib.h>

extern const char simulated_legend[];

/* What follows the row's name: " (simulated)", or nothing. */
const char *row_mark(const Row *row);

/* What was run: "Allocators compared on 6 workloads: churn and trees". */
char *results_title(const Results *results);

/* "churn and trees", from an array of ResultTable pointers. */
char *tables_workloads(const GPtrArray *tables);

/* "12 rounds, beside 2 busy processes; medians, and ratios to glibc". It must have a baseline. */
char *table_conditions(const ResultTable *table);

/* A line for each of the marks !, ~, ? and * that the table's main figures have. */
GPtrArray *table_legends(const ResultTable *table);

/* A few sentences on when and where the results were measured. */
char *results_provenance(const Results *results);
