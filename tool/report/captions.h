/* The words around the tables, the same in every format. */
#pragma once

#include "report/overview.h"

/* What the marks !, ~, ? and "(simulated)" mean. */
extern const char no_worse_legend[], unclear_legend[], unknown_legend[], simulated_legend[];

/* What follows the row's name: " (simulated)", or nothing. */
const char *row_mark(const Row *row);

/* What was run: "Allocators compared on 6 workloads: churn and trees". The caller frees it. */
char *results_title(const Results *results);

/* "churn and trees". The caller frees it. */
char *group_workloads(const TableGroup *group);

/* "12 rounds, beside 2 busy processes". The caller frees it. */
char *table_conditions(const ResultTable *table);

/* A few sentences on when and where the results were measured. The caller frees them. */
char *results_provenance(const Results *results);
