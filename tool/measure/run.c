#include "measure/run.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/locate.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  KEPT_ERRORS = 64 << 10, /* the end of a stream that is kept only for messages, in bytes */
  KEPT_OUTPUT = 64 << 20, /* and of one that figures are read from */
  KEPT_LINE = 200,        /* of the last line, for a message */
};

/* Often enough for a progress bar, and rarely enough to disturb nothing. */
static const double TICK_SECONDS = 0.2;

/* For a server to shut down: as long as Docker gives it, but less after Ctrl-C. */
static const uint64_t GRACE_NS = 10000000000, HURRIED_GRACE_NS = 2000000000;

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

/* Output goes to such a file, not a pipe, so that no reader's speed counts against the program. */
static int make_memory_file(const char *name) {
  int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0 || fcntl(file, F_SETFL, O_APPEND) != 0) {
    fail(EXIT_FAILURE, "cannot make a file in memory: %s", strerror(errno));
  }
  return file;
}

/* Frees all but the end of a stream, and returns where that starts. */
static off_t trim_stream(int file, const RunSpec *spec) {
  off_t start = lseek(file, 0, SEEK_END) - (spec->keep_output ? KEPT_OUTPUT : KEPT_ERRORS);
  if (start <= 0) {
    return 0;
  }
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
  return start;
}

/* In the result, every line ends with a newline alone, and no zero byte cuts the text short. */
static char *finish_stream(int file, const RunSpec *spec, FILE *echo) {
  off_t start = trim_stream(file, spec);
  size_t size = (size_t)(lseek(file, 0, SEEK_END) - start);
  char *text = g_malloc0(size + 1);
  ssize_t length = pread(file, text, size, start);
  close(file);
  if (spec->show_output && length > 0) {
    fwrite(text, 1, (size_t)length, echo);
  }
  for (ssize_t i = 0; i < length; i++) {
    if (text[i] == '\r' || text[i] == '\0') {
      text[i] = '\n';
    }
  }
  return text;
}

/* The last line that is not part of a stack trace: neither indented nor a heading. */
static char *last_line(const char *text) {
  size_t length = strlen(text);
  g_auto(GStrv) lines = g_strsplit(text + length - MIN(length, KEPT_ERRORS), "\n", 0);
  const char *last = "", *best = NULL;
  for (char **line = lines; *line != NULL; line++) {
    last = **line != '\0' ? *line : last;
    best =
        **line != '\0' && !g_ascii_isspace(**line) && !g_str_has_suffix(*line, ":") ? *line : best;
  }
  return g_strndup(best != NULL ? best : last, KEPT_LINE);
}

/* The stopwatch itself must not load the contender, so the changed variables are its arguments. */
static GStrv stopwatch_arguments(const RunSpec *spec, const char *stats_path) {
  g_auto(GStrv) environment = g_strdupv(spec->environment);
  if (spec->probed) {
    environment_preload(&environment, must_locate_library("croft/libcroft-probe.so"));
    environment_set(&environment, RUN_STATS_VARIABLE, stats_path);
  }
  g_autoptr(GPtrArray) changes = environment_changes(environment);
  g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
  g_strv_builder_add_many(arguments, must_locate_library("croft/croft-stopwatch"), stats_path,
                          NULL);
  for (guint i = 0; i < changes->len; i++) {
    g_strv_builder_add(arguments, changes->pdata[i]);
  }
  g_strv_builder_add_many(arguments, "--", spec->path, NULL);
  const char *shell[] = {"sh", "-c", spec->shell_command, NULL};
  g_strv_builder_addv(arguments, spec->argv != NULL ? (const char **)spec->argv : shell);
  return g_strv_builder_end(arguments);
}

static pid_t start_stopwatch(const ActiveRun *run, GStrv arguments) {
  const RunSpec *spec = run->spec;
  fflush(NULL);
  pid_t child = child_fork(SIGTERM);
  if (child > 0) {
    return child;
  }
  setpgid(0, 0); /* out of reach of the terminal's signals */
  if (spec->keep_output || !spec->show_output) {
    /* Many servers log their failures on standard output. */
    int otherwise = spec->is_server ? run->err : open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(spec->keep_output ? run->out : otherwise, STDOUT_FILENO);
    dup2(run->err, STDERR_FILENO);
  }
  fcntl(run->stats_file, F_SETFD, spec->is_server ? 0 : FD_CLOEXEC); /* run_stats.c says why */
  const char *input = spec->input != NULL ? spec->input : "/dev/null";
  int file = open(input, O_RDONLY | O_CLOEXEC);
  if (file < 0 || dup2(file, STDIN_FILENO) < 0) {
    complain("cannot open '%s': %s", input, strerror(errno));
    _exit(EXIT_FAILURE);
  }
  child_exec(arguments[0], arguments, environ);
}

ActiveRun run_start(const RunSpec *spec) {
  /* Named through /proc, the memory leaves no file behind and the program no extra descriptor. */
  ActiveRun run = {.spec = spec, .stats_file = make_memory_file(RUN_STATS_FILE)};
  g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), run.stats_file);
  run.stats = ftruncate(run.stats_file, sizeof(RunStats)) == 0 ? run_stats_open(path) : NULL;
  if (run.stats == NULL) {
    fail(EXIT_FAILURE, "cannot share memory through %s: %s", path, strerror(errno));
  }
  run.stats->timeout_ns = (uint64_t)(spec->timeout * 1e9);
  run.stats->is_server = spec->is_server;
  run.stats->grace_ns = HURRIED_GRACE_NS;
  run.out = make_memory_file("stdout");
  run.err = make_memory_file("stderr");
  g_auto(GStrv) arguments = stopwatch_arguments(spec, path);
  run.stopwatch = start_stopwatch(&run, arguments);
  return run;
}

bool run_is_over(ActiveRun *run) {
  if (run->stopwatch != 0 && waitpid(run->stopwatch, NULL, WNOHANG) != 0) {
    run->stopwatch = 0;
  }
  return run->stopwatch == 0;
}

void run_pause(ActiveRun *run, double seconds) {
  sigset_t signals = stop_signals;
  sigaddset(&signals, SIGCHLD);
  struct timespec limit = {.tv_nsec = (long)(fmin(fmax(seconds, 0), TICK_SECONDS) * 1e9)};
  int number = sigtimedwait(&signals, NULL, &limit);
  if (number < 0) {
    trim_stream(run->out, run->spec);
    trim_stream(run->err, run->spec);
    if (run->spec->tick != NULL) {
      run->spec->tick(run->spec->context);
    }
  } else if (number != SIGCHLD) {
    note_interruption(number);
  }
}

void run_stop(ActiveRun *run) {
  if (!run_is_over(run)) {
    __atomic_store_n(&run->stats->grace_ns, interruption != 0 ? HURRIED_GRACE_NS : GRACE_NS,
                     __ATOMIC_RELAXED);
    kill(run->stopwatch, SIGTERM);
  }
}

RunResult run_finish(ActiveRun *run) {
  while (!run_is_over(run)) {
    if (interruption != 0) {
      run_stop(run);
    }
    run_pause(run, TICK_SECONDS);
  }
  close(run->stats_file);
  RunResult result = {.stats = run->stats};
  result.output = finish_stream(run->out, run->spec, stdout);
  result.errors = finish_stream(run->err, run->spec, stderr);
  result.error_line = last_line(result.errors[0] != '\0' ? result.errors : result.output);
  return result;
}

RunResult run_once(const RunSpec *spec) {
  ActiveRun run = run_start(spec);
  return run_finish(&run);
}

void run_free(RunResult *run) {
  if (run->stats != NULL) {
    munmap(run->stats, sizeof *run->stats);
  }
  free(run->output);
  free(run->errors);
  free(run->error_line);
}

char *run_failure(const RunResult *run) {
  const RunStats *stats = run->stats;
  if (!stats->finished) {
    return g_strdup("could not be timed");
  }
  if (stats->start_error != 0) {
    return g_strdup_printf("could not start: %s", strerror(stats->start_error));
  }
  if (stats->timed_out) {
    return g_strdup_printf("timed out after %s",
                           format_seconds((double)stats->timeout_ns / 1e9).text);
  }
  return WIFSIGNALED(stats->status) ? child_describe_status(stats->status) : NULL;
}

char *run_failure_or_status(const RunResult *run) {
  char *failure = run_failure(run);
  return failure == NULL && run->stats->status != 0 ? child_describe_status(run->stats->status)
                                                    : failure;
}

char *run_explain(char *reason, const char *error_line) {
  char *full =
      g_strdup_printf(error_line[0] != '\0' ? "%s (it said: %s)" : "%s", reason, error_line);
  free(reason);
  return full;
}

RunSpec run_shell_spec(RunSpec model, const char *command) {
  return (RunSpec){"/bin/sh",
                   .shell_command = command,
                   .environment = environ,
                   .show_output = model.show_output,
                   .tick = model.tick,
                   .context = model.context};
}
