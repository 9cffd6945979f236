/* One entrant's runs, and the row of results that they fill. */
#pragma once

#include "measure/plan.h"
#include "measure/results.h"
#include "measure/run.h"
#include "measure/trial.h"

enum { STATUS_UNKNOWN = -1 };

typedef struct Lane {
  const Entrant *entrant;
  Row row;
  char *path;
  Words environment;

  /* Of its latest run. */
  double cost;      /* seconds, preparation included; zero before the first */
  int status;       /* the exit status, or STATUS_UNKNOWN */
  char *last_words; /* on standard error */
  char *checksum;   /* may be NULL */
  bool used_collector;

  double charted_seconds; /* the wall time of the run whose memory over time the row holds */
} Lane;

/* A lane that cannot work, such as a preload for a static program, has failed from the start. */
Lane lane_open(const Trial *trial, const Entrant *entrant);

/* Frees all but its row. */
void lane_close(Lane *lane);

/* Takes `reason`, and adds the program's last words. The row loses its samples. */
void lane_fail(Lane *lane, char *reason);

/* Runs once, with `launch` for what all lanes share. A `round` of zero is a warm-up. */
void lane_run(Lane *lane, Launch launch, unsigned round);
