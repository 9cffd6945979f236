/* croft record: runs a program, and writes its allocation calls to a trace. */

#include "commands/command.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/locate.h"
#include "support/memory.h"
#include "support/options.h"
#include "support/program.h"
#include "trace/file.h"
#include "trace/record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: croft record [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "Runs a program on its own allocator, and writes every allocation call of its\n"
    "threads and child processes to a trace, for croft info and croft replay.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  where to write the trace (default: croft.trace)\n"
    "  -q, --quiet        say nothing unless something goes wrong\n"
    "  -h, --help         show this help\n";

/* Set only while it may be woken. */
static Recording *volatile open_recording;

static void wake(int number) {
  (void)number;
  if (open_recording != NULL) {
    recording_wake(open_recording);
  }
}

static const struct sigaction waking = {.sa_handler = wake, .sa_flags = SA_RESTART};

/* Unlike ignoring a signal, catching it is not passed on to the program. */
static void catch_unless_ignored(int number) {
  struct sigaction former;
  sigaction(number, &waking, &former);
  if (former.sa_handler == SIG_IGN) {
    sigaction(number, &former, NULL);
  }
}

/* Above the standard three, so that no message can land in it when one of those is closed. */
static int create_trace(const char *path) {
  int first = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  int descriptor = first < 0 ? -1 : fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (descriptor < 0) {
    fail(EXIT_USAGE, "cannot write '%s': %s", path, strerror(errno));
  }
  close(first);
  return descriptor;
}

static const char *processes(unsigned count) {
  return count == 1 ? "process" : "processes";
}

static void report(const RecordingTotals *totals, const char *output, bool is_quiet) {
  if (!totals->was_joined) {
    complain("nothing was recorded: the program did not load Croft's recorder");
  } else if (!is_quiet) {
    complain("recorded %s calls of %u %s; next: croft info %s",
             format_count((double)totals->calls).text, totals->processes,
             processes(totals->processes), shell_quote(output));
  }
  if (totals->unrecorded != 0) {
    complain("%u %s could not share memory with croft, and went unrecorded", totals->unrecorded,
             processes(totals->unrecorded));
  }
  if (totals->still_running != 0) {
    complain("the trace ends here for %u %s that the program left running", totals->still_running,
             processes(totals->still_running));
  }
}

static _Noreturn void record(const char *path, char **argv, const char *output, bool is_quiet) {
  Words environment = environment_inherit();
  environment_preload(&environment, must_locate_library("croft/libcroft-record.so"));
  Recording *recording = open_recording = recording_open(&environment);
  catch_unless_ignored(SIGXFSZ);
  catch_unless_ignored(SIGPIPE);
  int descriptor = create_trace(output);
  Encoder *encoder = encoder_open(descriptor);
  if (encoder_error(encoder) != 0) {
    fail(EXIT_USAGE, "cannot write '%s': %s", output, strerror(encoder_error(encoder)));
  }

  pid_t child = child_start(path, argv, &environment);
  sigaction(SIGCHLD, &waking, NULL);
  int status = 0;
  bool has_ended = false;
  while (encoder_error(encoder) == 0 && !(has_ended = child_poll(child, &status))) {
    recording_serve(recording, encoder);
  }
  open_recording = NULL;
  RecordingTotals totals = recording_close(recording, encoder);
  int error = encoder_close(encoder);
  if (close(descriptor) != 0 && error == 0) {
    error = errno;
  }
  if (error != 0) {
    complain("cannot write '%s': %s; the trace can be read up to that point%s", output,
             strerror(error), has_ended ? "" : ", and the program runs on");
  } else {
    report(&totals, output, is_quiet);
  }
  if (!has_ended) {
    status = child_wait(child);
  }
  if (status == 0 && (error != 0 || !totals.was_joined)) {
    exit(EXIT_FAILURE);
  }
  child_exit_like(status);
}

static int record_main(int argc, char **argv) {
  static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                          {"quiet", no_argument, NULL, 'q'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *output = "croft.trace";
  bool is_quiet = false;
  for (int option; (option = next_option(argc, argv, "+o:qh", options)) != -1;) {
    if (option == 'o') {
      output = optarg;
    } else if (option == 'q') {
      is_quiet = true;
    } else {
      fputs(help, stdout);
      return EXIT_SUCCESS;
    }
  }
  if (optind == argc) {
    usage_error("no program to record");
  }
  if (strcmp(output, "-") == 0) {
    usage_error("the trace cannot go to standard output, which is the program's");
  }
  char *path = must_find_program(argv[optind]);
  const char *obstacle = program_preload_obstacle(path);
  if (obstacle != NULL) {
    fail(EXIT_USAGE, "cannot record '%s', which %s", argv[optind], obstacle);
  }
  trace_file_protect(path, output);
  record(path, argv + optind, output, is_quiet);
}

const Command record_command = {"record", "Write a program's allocation calls to a trace", 70,
                                record_main};
