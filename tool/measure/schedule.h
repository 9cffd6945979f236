/* Running a comparison's trials, and sharing the time among them. Each has a warm-up, and then
 * rounds in which every entrant runs once, in a random order. */
#pragma once

#include "measure/trial.h"

/* Call it between runs_begin and runs_end. `finished` is called after each table, the last there.
 * Returns zero, or the exit status for what cut it short; the finished rounds are kept. */
int schedule_run(const MeasurePlan *plan, const Trial *trials, size_t count,
                 void (*finished)(const Results *results), Results *results);
