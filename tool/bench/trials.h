/* Turning a case of a built-in workload into a trial. */
#pragma once

#include "bench/catalogue.h"
#include "measure/trial.h"

typedef struct Candidates {
  GArray *contenders;
  bool chosen; /* by --with, so its order counts */
} Candidates;

/* The contenders of --with, or else all that are installed. */
Candidates candidates_of(const GPtrArray *with);

/* Why the case cannot run, or NULL. The caller frees it. */
char *case_obstacle(const Workload *workload, const Case *one, const Candidates *candidates);

/* Whether the case is the same as an earlier one, now that the user's `settings` replace theirs. */
bool case_is_redundant(const Workload *workload, const Case *one, GStrv settings);

/* "churn/small". The caller frees it. */
char *case_title(const Workload *workload, const Case *one);

/* `settings` are the user's, as NAME=VALUE; those that the workload lacks are ignored. This also
 * runs the case's preparation. */
void add_case(GArray *trials, const Workload *workload, const Case *one,
              const Candidates *candidates, GStrv settings);
