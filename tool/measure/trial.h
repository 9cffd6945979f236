/* What to measure: a trial is one table of results, and each of its entrants is a row. */
#pragma once

#include "measure/contender.h"
#include "measure/metric.h"
#include "measure/server.h"

typedef struct Entrant {
  char *name;
  Contender contender;
  Words argv;
  bool needs_collector;  /* takes part only if the first run shows that the program uses libgc */
  bool chosen_in_source; /* no command line can select it, so it has none to paste */
} Entrant;

typedef struct Trial {
  char *workload;
  const char *settings; /* what the user changed in a built-in workload; may be NULL */
  const char *command;  /* follows the winner's prefix in the line to paste; NULL for "PROGRAM" */
  const char *input;    /* a file for standard input; may be NULL */
  const char *prepare;  /* a shell command to run before each run; may be NULL */
  ServerPlan server;    /* if it has a client, the program is a server */
  Metric *metrics;
  size_t metric_count;
  bool brief; /* one of many alike, so a terminal shows only their summary */

  /* The program is one of Croft's own. It must exit with status 0, and each NAME=NUMBER line on its
   * standard output is a figure of that run. The name's end gives the unit: _bytes, _s or _ratio;
   * anything else is a count. A figure replaces a measured one of the same name, such as wall_s.
   * `checksum` is no figure, and must be equal in all runs that print it. */
  bool reports_figures;
  const char *headline; /* the figure to judge by, lower being better; NULL for time and memory */
  bool repeatable;      /* unless the user asks for more, one run is enough */

  Entrant *entrants; /* the first is the baseline */
  size_t entrant_count;
} Trial;

/* Adds a row that runs `argv` on the contender. The result is valid until the next call. */
Entrant *trial_enter(Trial *trial, const char *name, const Contender *contender, char *const *argv);
