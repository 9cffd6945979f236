/* The words around the tables, the same in every format. */
#pragma once

#include "measure/results.h"

/* What the marks ! and ~ mean. */
extern const char no_worse_legend[], unclear_legend[];

/* "12 rounds, beside 2 busy processes". The caller frees it. */
char *table_conditions(const ResultTable *table);

/* A few sentences on when and where the results were measured. The caller frees them. */
char *results_provenance(const Results *results);
