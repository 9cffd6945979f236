#include "measure/run.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/locate.h"
#include "support/memory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  TICK_NS = 200000000,    /* often enough for a progress bar, rarely enough to disturb nothing */
  KEPT_OUTPUT = 64 << 10, /* the end of a stream, in bytes */
  KEPT_LINE = 200,        /* of the last line, for a message */
};

static sigset_t stop_signals, former_mask;
static int interruption;

void runs_begin(void) {
  struct sigaction on_hangup;
  sigaction(SIGHUP, NULL, &on_hangup);
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGPIPE); /* Ctrl-C ends a `| tee` first */
  if (on_hangup.sa_handler != SIG_IGN) {
    sigaddset(&stop_signals, SIGHUP);
  }
  sigset_t blocked = stop_signals;
  sigaddset(&blocked, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &blocked, &former_mask);
}

static void note_interruption(int number) {
  interruption = interruption != 0 ? interruption : number;
}

int runs_interruption(void) {
  for (int number; (number = sigtimedwait(&stop_signals, NULL, &(struct timespec){0})) > 0;) {
    note_interruption(number);
  }
  return interruption;
}

void runs_end(void) {
  runs_interruption();
  sigprocmask(SIG_SETMASK, &former_mask, NULL);
}

/* Above the standard descriptors, even if the command was started without them. */
static int make_memory_file(const char *name) {
  int first = memfd_create(name, MFD_CLOEXEC);
  int file = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (file < 0) {
    fail(EXIT_FAILURE, "cannot make a file in memory: %s", strerror(errno));
  }
  close(first);
  return file;
}

/* Output goes to a file, not a pipe, so that no reader's speed counts against the program. */
static int make_stream(const char *name) {
  int file = make_memory_file(name);
  fcntl(file, F_SETFL, O_APPEND);
  return file;
}

/* Frees all but the end of a stream, and returns where that starts. */
static off_t trim_stream(int file) {
  off_t start = lseek(file, 0, SEEK_END) - KEPT_OUTPUT;
  if (start <= 0) {
    return 0;
  }
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
  return start;
}

static char *finish_stream(int file) {
  char *text = must_allocate(KEPT_OUTPUT + 1, 1);
  if (pread(file, text, KEPT_OUTPUT, trim_stream(file)) < 0) {
    text[0] = '\0';
  }
  close(file);
  return text;
}

/* The last line that is not part of a stack trace: neither indented nor a heading. */
static char *last_line(const char *text) {
  Words lines = words_split(text, "\r\n");
  const char *line = lines.count > 0 ? lines.items[lines.count - 1] : "";
  for (size_t i = 0; i < lines.count; i++) {
    const char *candidate = lines.items[i];
    if (!isspace((unsigned char)candidate[0]) && candidate[strlen(candidate) - 1] != ':') {
      line = candidate;
    }
  }
  char *result = must_format("%.*s", KEPT_LINE, line);
  words_free(&lines);
  return result;
}

/* The stopwatch itself must not load the contender, so the changed variables are its arguments. */
static Words stopwatch_arguments(const RunSpec *spec, const char *stats_path) {
  Words environment = {0};
  words_add_all(&environment, spec->environment->items);
  if (spec->probed) {
    char *probe = must_locate_library("croft/libcroft-probe.so");
    environment_preload(&environment, probe);
    environment_set(&environment, RUN_STATS_VARIABLE, stats_path);
    free(probe);
  }
  Words changes = environment_changes(&environment);
  char *stopwatch = must_locate_library("croft/croft-stopwatch");
  Words arguments = {0};
  words_add(&arguments, stopwatch);
  words_add(&arguments, stats_path);
  words_add_all(&arguments, changes.items);
  words_add(&arguments, "--");
  words_add(&arguments, spec->path);
  words_add_all(&arguments, spec->argv);
  free(stopwatch);
  words_free(&changes);
  words_free(&environment);
  return arguments;
}

static void redirect(int target, const char *path, int flags) {
  int file = open(path, flags);
  if (file < 0) {
    complain("cannot open '%s': %s", path, strerror(errno));
    _exit(EXIT_FAILURE);
  }
  if (file != target) {
    dup2(file, target);
    close(file);
  }
}

static pid_t start_stopwatch(const RunSpec *spec, const Words *arguments, int out, int err) {
  fflush(NULL);
  pid_t parent = getpid();
  pid_t child = fork();
  if (child < 0) {
    fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
  }
  if (child > 0) {
    return child;
  }
  setpgid(0, 0); /* out of reach of the terminal's signals */
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) {
    _exit(EXIT_FAILURE);
  }
  if (!spec->show_output) {
    dup2(err, STDERR_FILENO);
    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
  }
  if (spec->keep_output) {
    dup2(out, STDOUT_FILENO);
  }
  redirect(STDIN_FILENO, spec->input != NULL ? spec->input : "/dev/null", O_RDONLY);
  child_exec(arguments->items[0], arguments->items, &(Words){.items = environ});
}

static void await_stopwatch(const RunSpec *spec, pid_t stopwatch, int err) {
  sigset_t signals = stop_signals;
  sigaddset(&signals, SIGCHLD);
  while (waitpid(stopwatch, NULL, WNOHANG) == 0) {
    int number = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = TICK_NS});
    if (number < 0) {
      trim_stream(err);
      if (spec->tick != NULL) {
        spec->tick(spec->context);
      }
    } else if (number != SIGCHLD) {
      note_interruption(number);
      kill(stopwatch, SIGTERM);
    }
  }
}

RunResult run_once(const RunSpec *spec) {
  /* Named through /proc, the memory leaves no file behind and the program no extra descriptor. */
  int stats_file = make_memory_file("croft-stats");
  char *stats_path = must_format("/proc/%d/fd/%d", getpid(), stats_file);
  RunResult run = {
      .stats = ftruncate(stats_file, sizeof(RunStats)) == 0 ? run_stats_open(stats_path) : NULL};
  if (run.stats == NULL) {
    fail(EXIT_FAILURE, "cannot share memory through %s: %s", stats_path, strerror(errno));
  }
  run.stats->timeout_ns = (uint64_t)(spec->timeout * 1e9);

  int out = make_stream("stdout"), err = make_stream("stderr");
  Words arguments = stopwatch_arguments(spec, stats_path);
  await_stopwatch(spec, start_stopwatch(spec, &arguments, out, err), err);
  run.output = finish_stream(out);
  char *errors = finish_stream(err);
  run.error_line = last_line(errors);

  free(errors);
  words_free(&arguments);
  free(stats_path);
  close(stats_file);
  return run;
}

void run_free(RunResult *run) {
  munmap(run->stats, sizeof *run->stats);
  free(run->output);
  free(run->error_line);
}

char *run_failure(const RunResult *run) {
  const RunStats *stats = run->stats;
  if (!stats->finished) {
    return must_copy("could not be timed");
  }
  if (stats->start_error != 0) {
    return must_format("could not start: %s", strerror(stats->start_error));
  }
  if (stats->timed_out) {
    return must_format("timed out after %s", format_seconds((double)stats->timeout_ns / 1e9).text);
  }
  return WIFSIGNALED(stats->status) ? child_describe_status(stats->status) : NULL;
}
