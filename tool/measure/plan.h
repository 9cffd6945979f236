/* How often and how long to measure. Zero means that the user did not say. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Plan {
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
} Plan;
