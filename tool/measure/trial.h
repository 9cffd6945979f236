/* What to measure: a trial is one table of results, and each of its entrants is a row. */
#pragma once

#include "measure/contender.h"
#include "measure/metric.h"
#include "measure/server.h"

typedef struct Entrant {
  const char *name; /* printable */
  Contender contender;
  GStrv argv;
  bool needs_collector;  /* takes part only if the first run shows that the program uses libgc */
  bool chosen_in_source; /* no command line can select it, so it has none to paste */
} Entrant;

typedef struct Trial {
  ResultTable table;   /* as yet without rows */
  const char *command; /* follows the winner's prefix in the line to paste; NULL for "PROGRAM" */
  const char *input;   /* a file for standard input; may be NULL */
  const char *prepare; /* a shell command to run before each run; may be NULL */
  ServerPlan server;   /* if it has a client, the program is a server */
  GSList *metrics;     /* of Metric */
  GArray *entrants;    /* of Entrant; the first is the baseline */

  /* The program is one of Croft's own. It must exit with status 0, and each NAME=NUMBER line on its
   * standard output is a figure of that run, which replaces a measured one of the same name.
   * `checksum` is no figure, and must be equal in all runs that print it. */
  bool reports_figures;
} Trial;

/* How often and how long to measure. Zero means that the user did not say. */
typedef struct MeasurePlan {
  uint64_t runs;
  double seconds; /* the budget for all trials together */
  double timeout; /* for one run */
  uint64_t warmups;
  bool warmups_given;
  uint64_t load; /* repeat every trial beside this many busy processes */
  bool show_output;

  /* A subcommand's own defaults, for when the user gives neither runs nor seconds. */
  double usual_seconds;
  unsigned usual_least_runs, usual_most_runs;
} MeasurePlan;
