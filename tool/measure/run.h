/* One run of a program under the stopwatch. */
#pragma once

#include "measure/run_stats.h"
#include "support/words.h"

typedef struct RunSpec {
  const char *path;
  char *const *argv;
  const Words *environment; /* the command's own, with variables added or changed */
  const char *input;        /* NULL for none */
  double timeout;           /* zero for none */
  bool probed;
  bool keep_output, show_output;
  void (*tick)(void *context); /* called a few times a second; may be NULL */
  void *context;
} RunSpec;

typedef struct RunResult {
  RunStats *stats;
  char *output;     /* the end of standard output, if that was kept */
  char *error_line; /* the line of standard error that is likeliest to explain a failure */
} RunResult;

/* Between these two, SIGINT, SIGTERM, SIGHUP and SIGPIPE stop the current run, not the command. */
void runs_begin(void);
void runs_end(void);

/* The signal that asked to stop, or zero. */
int runs_interruption(void);

/* On return, no process of the run is left. If there is an interruption, the run means nothing. */
RunResult run_once(const RunSpec *spec);
void run_free(RunResult *run);

/* Why the program did not exit by itself, or NULL. The caller frees it. */
char *run_failure(const RunResult *run);
