/* Turning a case of a built-in workload into a trial. */
#pragma once

#include "bench/catalogue.h"
#include "measure/trial.h"

#include <glib.h>

typedef struct Candidates {
  Contenders contenders;
  bool chosen; /* by --with, so its order counts */
} Candidates;

/* The contenders of --with, or else all that are installed. */
Candidates candidates_of(const Words *with);

/* Why the case cannot run, or NULL. The caller frees it. */
char *case_obstacle(const Workload *workload, const Case *one, const Candidates *candidates);

/* "churn/small". The caller frees it. */
char *case_title(const Workload *workload, const Case *one);

/* `settings` are the user's, as NAME=VALUE; those that the workload lacks are ignored. This also
 * runs the case's preparation. */
void add_case(GArray *trials, const Workload *workload, const Case *one,
              const Candidates *candidates, const Words *settings);
