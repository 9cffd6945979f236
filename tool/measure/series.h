/* One entrant's runs, and the row of results that they fill. */
#pragma once

#include "measure/results.h"
#include "measure/run.h"
#include "measure/trial.h"

enum { STATUS_UNKNOWN = -1 };

typedef struct Series {
  const Trial *trial;
  const Entrant *entrant;
  Row row;
  char *path;
  GStrv environment;

  /* Of its latest run. */
  double cost;      /* seconds, preparation included; zero before the first */
  int status;       /* the exit status, or STATUS_UNKNOWN */
  char *error_line; /* on standard error */
  char *checksum;   /* may be NULL */
  bool used_collector;
  bool never_ready; /* it was a server, and --ready did not succeed in time */

  /* The median wall time as last worked out, and that of the run whose points the row holds. */
  double typical_seconds, charted_seconds;
} Series;

/* A series that cannot work, such as a preload for a static program, has failed from the start. */
Series series_open(const Trial *trial, const Entrant *entrant);

/* Frees all but its row. */
void series_close(Series *series);

/* Takes `reason`. The row loses its samples. */
void series_fail(Series *series, char *reason);

/* Runs once, with `spec` for what all series share. A `round` of zero is a warm-up. */
void series_run(Series *series, RunSpec spec, unsigned round);
