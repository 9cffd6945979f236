/* One run of a program under the stopwatch. */
#pragma once

#include "measure/logbook.h"
#include "support/words.h"

typedef struct Launch {
  const char *path;
  char *const *argv;
  const Words *environment; /* the command's own, with variables added or changed */
  const char *input;        /* NULL for none */
  double timeout;           /* zero for none */
  bool probed;
  bool keep_output, show_output;
  void (*tick)(void *context); /* called a few times a second; may be NULL */
  void *context;
} Launch;

typedef struct Run {
  Logbook *logbook;
  char *output;     /* the end of standard output, if that was kept */
  char *last_words; /* the line of standard error that is likeliest to explain a failure */
} Run;

/* Between these two, SIGINT, SIGTERM, SIGHUP and SIGPIPE stop the current run, not the command. */
void runs_begin(void);
void runs_end(void);

/* The signal that asked to stop, or zero. */
int runs_interruption(void);

/* On return, no process of the run is left. If there is an interruption, the run means nothing. */
Run run_once(const Launch *launch);
void run_free(Run *run);

/* Why the program did not exit by itself, or NULL. The caller frees it. */
char *run_mishap(const Run *run);
