/* One run of a server: start it, wait until it is ready, run the client, and stop it. */
#pragma once

#include "measure/run.h"

typedef struct ServerPlan {
  const char *ready;     /* a shell command; may be NULL */
  const char *client;    /* a shell command */
  double settle_seconds; /* between the client's end and the last reading of memory */
} ServerPlan;

typedef struct ServerRun {
  RunResult server, client;
  char *failure; /* NULL if both have figures */
  bool never_ready;
} ServerRun;

/* `spec` is the server's, but its timeout is for getting ready and for the client, each, and its
 * `keep_output` is for the client. On return, no process of the run is left. */
ServerRun server_run(const RunSpec *spec, const ServerPlan *plan);
void server_run_free(ServerRun *run);
