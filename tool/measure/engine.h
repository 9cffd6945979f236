/* Running all of a comparison's trials, and sharing the time among them. */
#pragma once

#include "measure/results.h"
#include "measure/trial.h"

typedef struct Observer {
  /* `seconds_left` may be NAN. With no `activity`, the terminal is wanted for something else. */
  void (*progress)(const char *activity, double seconds_spent, double seconds_left);
  void (*finished)(const Results *results); /* after each table, the last there; may be NULL */
} Observer;

/* Call it between runs_begin and runs_end.
 * Returns zero, or the exit status for what cut it short. The results are whole either way. */
int engine_run(const MeasurePlan *plan, const Trial *trials, size_t count, const Observer *observer,
               Results *results);
