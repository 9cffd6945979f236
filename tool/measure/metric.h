/* A figure that is taken from a program's output with a regular expression. */
#pragma once

#include "measure/results.h"
#include "measure/run.h"

#include <regex.h>

typedef struct Metric {
  char *name;
  const char *pattern; /* as the user wrote it */
  regex_t regex;
} Metric;

/* Reads NAME=REGEX, which must outlive the result. A mistake ends the command with a message. */
Metric *metric_parse(const char *text);

/* Adds the figure to `sample`, from the last match in standard output or else in standard error.
 * Returns NULL, or why it could not, which the caller frees. */
char *metric_read(const Metric *metric, const RunResult *run, Measurement *sample);
