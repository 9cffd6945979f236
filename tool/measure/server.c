#include "measure/server.h"

#include "process/pace.h"
#include "support/child.h"
#include "support/format.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

/* The shell's exit statuses for a command that it cannot run. */
enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

static const double USUAL_READY_SECONDS = 30, RETRY_SECONDS = 0.02;

/* A client notices its server's death a moment before the stopwatch has reported it. */
static const double DYING_SECONDS = 0.2;

static bool can_go_on(ActiveRun *server) {
  return !run_is_over(server) && !runs_interruption();
}

static void wait_beside(ActiveRun *server, double seconds) {
  double end = pace_now() + seconds;
  while (pace_now() < end && can_go_on(server)) {
    run_pause(server, end - pace_now());
  }
}

/* The command is cut short if the server ends. */
static RunResult run_beside(ActiveRun *server, const RunSpec *spec) {
  ActiveRun command = run_start(spec);
  while (!run_is_over(&command) && can_go_on(server)) {
    run_pause(server, INFINITY);
  }
  run_stop(&command);
  return run_finish(&command);
}

/* Why the command did not succeed, or NULL. */
static char *command_failure(const char *name, const RunResult *run) {
  g_autofree char *what = run_failure_or_status(run);
  return what != NULL ? run_explain(g_strdup_printf("%s %s", name, what), run->error_line) : NULL;
}

static bool cannot_be_run(const RunStats *stats) {
  int status = WIFEXITED(stats->status) ? WEXITSTATUS(stats->status) : 0;
  return status == STATUS_NOT_EXECUTABLE || status == STATUS_NOT_FOUND;
}

/* Why the server is not ready, or NULL. */
static char *await_ready(ActiveRun *server, const char *command, double seconds) {
  RunSpec spec = run_shell_spec(*server->spec, command);
  spec.keep_output = true;
  g_autofree char *failure = NULL;
  for (double end = pace_now() + seconds; can_go_on(server) && pace_now() < end;) {
    spec.timeout = fmax(end - pace_now(), 1); /* a last try should not fail for lack of time */
    g_auto(RunResult) run = run_beside(server, &spec);
    free(failure);
    failure = command_failure("--ready", &run);
    if (failure == NULL || cannot_be_run(run.stats)) {
      return g_steal_pointer(&failure);
    }
    wait_beside(server, RETRY_SECONDS);
  }
  return g_strdup_printf("the server was not ready after %s: %s", format_seconds(seconds).text,
                         failure != NULL ? failure : "--timeout left no time to ask");
}

/* Why the server did not last until it was stopped and then end well, or NULL. */
static char *server_failure(const RunResult *server, const char *when) {
  const RunStats *stats = server->stats;
  if (stats->finished && stats->was_stopped && stats->status == 0) {
    return NULL;
  }
  g_autofree char *what = run_failure(server);
  what = what != NULL ? what : child_describe_status(stats->status);
  char *failure = g_strdup_printf("the server %s %s", what,
                                  stats->was_stopped ? "while it was shutting down" : when);
  return run_explain(failure, server->error_line);
}

ServerRun server_run(const RunSpec *spec, const ServerPlan *plan) {
  RunSpec server_spec = *spec;
  server_spec.is_server = true;
  server_spec.timeout = 0;
  server_spec.keep_output = false;
  ActiveRun server = run_start(&server_spec);

  ServerRun run = {0};
  const char *when = "before it was ready";
  if (plan->ready != NULL) {
    run.failure =
        await_ready(&server, plan->ready, spec->timeout > 0 ? spec->timeout : USUAL_READY_SECONDS);
    run.never_ready = run.failure != NULL && can_go_on(&server);
  }
  if (run.failure == NULL && can_go_on(&server)) {
    RunSpec client = run_shell_spec(*spec, plan->client);
    client.timeout = spec->timeout;
    client.keep_output = spec->keep_output || !spec->show_output;
    run.client = run_beside(&server, &client);
    run.failure = command_failure("the client", &run.client);
    when = run.failure == NULL && can_go_on(&server) ? "after the client had ended"
                                                     : "while the client was running";
    wait_beside(&server, run.failure == NULL ? plan->settle_seconds : DYING_SECONDS);
  }
  run_stop(&server);
  run.server = run_finish(&server);

  /* The server's death explains the other failures. */
  g_autofree char *death = server_failure(&run.server, when);
  if (death != NULL && (run.failure == NULL || !run.server.stats->was_stopped)) {
    free(run.failure);
    run.failure = g_steal_pointer(&death);
  }
  return run;
}

void server_run_free(ServerRun *run) {
  run_free(&run->server);
  run_free(&run->client);
  free(run->failure);
}
