#include "measure/run.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/locate.h"
#include "support/memory.h"

#include <ctype.h>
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
  char *text = must_allocate(size + 1, 1);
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
  Words lines = words_split(text + (length > KEPT_ERRORS ? length - KEPT_ERRORS : 0), "\n");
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

static pid_t start_stopwatch(const ActiveRun *run, const Words *arguments) {
  const RunSpec *spec = run->spec;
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
  if (spec->keep_output || !spec->show_output) {
    dup2(run->err, STDERR_FILENO);
    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
  }
  if (spec->keep_output) {
    dup2(run->out, STDOUT_FILENO);
  } else if (spec->is_server && !spec->show_output) {
    dup2(run->err, STDOUT_FILENO); /* many servers log their failures there */
  }
  if (spec->is_server) {
    fcntl(run->stats_file, F_SETFD, 0); /* run_stats.c says why */
  }
  redirect(STDIN_FILENO, spec->input != NULL ? spec->input : "/dev/null", O_RDONLY);
  child_exec(arguments->items[0], arguments->items, &(Words){.items = environ});
}

ActiveRun run_start(const RunSpec *spec) {
  /* Named through /proc, the memory leaves no file behind and the program no extra descriptor. */
  ActiveRun run = {.spec = spec, .stats_file = make_memory_file(RUN_STATS_FILE)};
  char *path = must_format("/proc/%d/fd/%d", getpid(), run.stats_file);
  run.stats = ftruncate(run.stats_file, sizeof(RunStats)) == 0 ? run_stats_open(path) : NULL;
  if (run.stats == NULL) {
    fail(EXIT_FAILURE, "cannot share memory through %s: %s", path, strerror(errno));
  }
  run.stats->timeout_ns = (uint64_t)(spec->timeout * 1e9);
  run.stats->is_server = spec->is_server;
  run.stats->grace_ns = HURRIED_GRACE_NS;
  run.out = make_stream("stdout");
  run.err = make_stream("stderr");
  Words arguments = stopwatch_arguments(spec, path);
  run.stopwatch = start_stopwatch(&run, &arguments);
  words_free(&arguments);
  free(path);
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

char *run_explain(char *reason, const char *error_line) {
  char *full = must_format(error_line[0] != '\0' ? "%s (it said: %s)" : "%s", reason, error_line);
  free(reason);
  return full;
}

RunSpec run_shell_spec(const RunSpec *model, char *argv[static 4], const char *command) {
  static Words environment;
  if (environment.items == NULL) {
    environment = environment_inherit();
  }
  memcpy(argv, (const char *[]){"sh", "-c", command, NULL}, 4 * sizeof *argv);
  return (RunSpec){.path = "/bin/sh",
                   .argv = argv,
                   .environment = &environment,
                   .show_output = model->show_output,
                   .tick = model->tick,
                   .context = model->context};
}
