/* A whole comparison, from its options to its reports: what compare, bench and replay share. */
#pragma once

#include "cli/command.h"
#include "measure/trial.h"

typedef struct Comparison {
  GPtrArray *with; /* the values of --with, for contenders_parse; NULL if there were none */
  MeasurePlan plan;
} Comparison;

/* The options fill it in. */
extern Comparison comparison;
extern const Option comparison_options[], output_options[];

void comparison_describe_contenders(const HelpPage *page);

/* Measures, prints and writes the reports, and returns the exit status. When interrupted it still
 * does all that, and returns 128 + the signal. */
int comparison_run(const Trial *trials, size_t count);

/* Prints and writes saved results, and returns the exit status. */
int comparison_report(const Results *results);
