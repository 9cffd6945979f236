/* A whole comparison, from its options to its reports: what compare, bench and replay share.
 *
 * A subcommand puts COMPARISON_OPTIONS in its table and hands them to comparison_option, adds its
 * trials and their entrants, and returns what comparison_run returns. */
#pragma once

#include "measure/plan.h"
#include "measure/trial.h"
#include "report/outputs.h"

enum {
  OPTION_WITH = FORMAT_END,
  OPTION_RUNS,
  OPTION_TIME,
  OPTION_WARMUP,
  OPTION_TIMEOUT,
  OPTION_LOAD,
  OPTION_SHOW_OUTPUT,
};

// clang-format off
#define COMPARISON_OPTIONS                                \
  {"with", required_argument, NULL, OPTION_WITH},         \
  {"runs", required_argument, NULL, OPTION_RUNS},         \
  {"time", required_argument, NULL, OPTION_TIME},         \
  {"warmup", required_argument, NULL, OPTION_WARMUP},     \
  {"timeout", required_argument, NULL, OPTION_TIMEOUT},   \
  {"load", required_argument, NULL, OPTION_LOAD},         \
  {"show-output", no_argument, NULL, OPTION_SHOW_OUTPUT}, \
  OUTPUT_OPTIONS
// clang-format on

/* Starts as {0}. */
typedef struct Comparison {
  Words with; /* the values of --with, for contenders_parse; empty if there were none */
  Plan plan;
  Outputs outputs;
  Trial *trials;
  size_t trial_count;
} Comparison;

/* Prints `introduction`, which ends with the subcommand's own options, and then the shared ones. */
void comparison_print_help(const char *introduction);

/* False if `option` is not one of COMPARISON_OPTIONS. A bad value ends the command. */
bool comparison_option(Comparison *comparison, int option, const char *value);

/* The result is valid until the next call. */
Trial *comparison_add_trial(Comparison *comparison, const char *workload);

/* Measures, prints and writes the reports, and returns the exit status. When interrupted it still
 * does all that, and returns 128 + the signal. */
int comparison_run(Comparison *comparison);
