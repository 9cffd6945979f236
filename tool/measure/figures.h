/* Turning what a run left behind into figures. */
#pragma once

#include "measure/results.h"
#include "measure/run.h"

/* Those of the stopwatch and the probe, then any that the program printed. */
Sample figures_of_run(const RunResult *run);

/* The text after "checksum=" in the program's output, which the caller frees, or NULL. */
char *checksum_of_run(const RunResult *run);

/* Gives the row this run's memory over time. */
void keep_points_of_run(const RunResult *run, Row *row);
