/* One run of a program under the stopwatch. */
#pragma once

#include "measure/run_stats.h"

#include <glib.h>
#include <sys/types.h>

typedef struct RunSpec {
  const char *path;
  GStrv argv;
  const char *shell_command; /* if there is no `argv` */
  GStrv environment;         /* the command's own, with variables added or changed */
  const char *input;         /* NULL for none */
  double timeout;            /* zero for none */
  bool probed;
  bool is_server; /* it runs until run_stop, and is measured with its children and daemons */
  bool keep_output, show_output;
  void (*tick)(void *context); /* called a few times a second; may be NULL */
  void *context;
} RunSpec;

/* A run that has been started. */
typedef struct ActiveRun {
  const RunSpec *spec;
  RunStats *stats;
  pid_t stopwatch; /* zero once it has ended */
  int stats_file, out, err;
} ActiveRun;

typedef struct RunResult {
  RunStats *stats;
  char *output, *errors; /* the ends of standard output, if that was kept, and standard error */
  char *error_line;      /* the line that is likeliest to explain a failure */
} RunResult;

/* Between these two, SIGINT, SIGTERM, SIGHUP and SIGPIPE stop the current run, not the command. */
void runs_begin(void);
void runs_end(void);

/* The signal that asked to stop, or zero. */
int runs_interruption(void);

/* On return, no process of the run is left. If there is an interruption, the run means nothing. */
RunResult run_once(const RunSpec *spec);

/* The steps of run_once, for when two runs overlap. `spec` must outlive the run. */
ActiveRun run_start(const RunSpec *spec);
bool run_is_over(ActiveRun *run);
/* Returns after at most `seconds`, and sooner if any run ends or there is an interruption. */
void run_pause(ActiveRun *run, double seconds);
/* Kills a program; asks a server to shut down, and kills it if it does not. */
void run_stop(ActiveRun *run);
RunResult run_finish(ActiveRun *run);

void run_free(RunResult *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunResult, run_free)

/* Why the program did not exit by itself, or NULL. The caller frees it. */
char *run_failure(const RunResult *run);

/* The same, but an exit status other than 0 is a failure too. */
char *run_failure_or_status(const RunResult *run);

/* Takes `reason`, and returns it with what the program said, if anything. The caller frees it. */
char *run_explain(char *reason, const char *error_line);

/* For a shell command on no contender, which shows output and progress as `model` does. */
RunSpec run_shell_spec(RunSpec model, const char *command);
