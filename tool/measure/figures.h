/* Turning what a run left behind into figures. */
#pragma once

#include "measure/results.h"
#include "measure/server.h"

/* Those of the stopwatch and the probe. */
Measurement *figures_of_run(const RunResult *run, unsigned round);

/* The client's wall time, and the rest from the server. */
Measurement *figures_of_server_run(const ServerRun *run, unsigned round);

/* Whether one of those two may give a figure of this name. */
bool figure_is_built_in(const char *name);

/* Adds each NAME=NUMBER line of the program's output. Returns the text after "checksum=", which the
 * caller frees, or NULL. */
char *add_printed_figures(Measurement *sample, const RunResult *run);

/* Its memory over time, for a Row. */
json_t *points_of_run(const RunResult *run);
