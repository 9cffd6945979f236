/* croft record: runs a program, and writes its allocation calls to a trace. */

#include "cli/command.h"
#include "session/session.h"
#include "support/format.h"
#include "support/names.h"
#include "support/output.h"
#include "symbols/program.h"
#include "trace/record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *output;
static bool is_quiet;
static Session session = {.library = "croft/libcroft-record.so", .outlasts_contact = true};

static const Option options[] = {
    {"output", "FILE", "where to write the trace", 'o', .preset = "croft.trace", .output = &output},
    {"quiet", NULL, "say nothing unless something goes wrong", 'q', .flag = &is_quiet},
    PARTIAL_OPTION(&session.blind_spots.are_accepted),
    {0},
};

/* The main thread hears from the program's processes, and a second one drains their rings. */
typedef struct Drain {
  Recording *recording;
  Encoder *encoder;
  bool has_ended; /* the main thread, atomically */
} Drain;

static void do_nothing(int number) {
  (void)number;
}

/* Unlike ignoring a signal, catching it is not passed on to the program. */
static void catch_unless_ignored(int number) {
  struct sigaction former;
  sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, &former);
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

static void report(const RecordingTotals *totals, BlindSpots *spots) {
  if (!totals->was_joined) {
    blind_spots_add(spots, "nothing was recorded: the program did not load Croft's recorder");
  } else if (!is_quiet) {
    complain("recorded %s calls of %u %s; next: croft info %s",
             format_count((double)totals->calls).text, totals->processes,
             processes(totals->processes), shell_quote(output));
  }
  if (totals->unrecorded != 0) {
    blind_spots_add(spots, "%u %s could not share memory with croft, and went unrecorded",
                    totals->unrecorded, processes(totals->unrecorded));
  }
  if (totals->still_running != 0) {
    complain("the trace ends here for %u %s that the program left running", totals->still_running,
             processes(totals->still_running));
  }
}

static void *drain_rings(void *argument) {
  Drain *drain = argument;
  while (!load_acquire(&drain->has_ended)) {
    recording_serve(drain->recording, drain->encoder);
    if (encoder_error(drain->encoder) != 0) {
      complain("the trace cannot be written any further, and the program runs on");
      recording_stop(drain->recording);
      break;
    }
  }
  return NULL;
}

/* With all signals blocked, since the session takes its own through a descriptor. */
static pthread_t start_draining(Drain *drain) {
  sigset_t all, former;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &former);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, drain_rings, drain);
  if (error != 0) {
    fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
  }
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  return thread;
}

static _Noreturn void record(const char *path, char **argv) {
  g_auto(GStrv) environment = g_get_environ();
  Drain drain = {.recording = recording_open(&environment)};
  catch_unless_ignored(SIGXFSZ);
  catch_unless_ignored(SIGPIPE);
  int descriptor = create_trace(output);
  drain.encoder = encoder_open(descriptor);
  if (encoder_error(drain.encoder) != 0) {
    fail(EXIT_USAGE, "cannot write '%s': %s", output, strerror(encoder_error(drain.encoder)));
  }

  pthread_t drainer = start_draining(&drain);
  int status = session_run(&session, path, argv, &environment);
  store_release(&drain.has_ended, true);
  recording_wake(drain.recording);
  pthread_join(drainer, NULL);
  RecordingTotals totals = recording_close(drain.recording, drain.encoder);
  int error = encoder_close(drain.encoder);
  if (close(descriptor) != 0 && error == 0) {
    error = errno;
  }
  if (error != 0) {
    complain("cannot write '%s': %s; the trace can be read up to that point", output,
             strerror(error));
  } else {
    report(&totals, &session.blind_spots);
  }
  session_exit(&session, status, error == 0);
}

static int record_main(char **argv) {
  if (g_str_equal(output, "-")) {
    usage_error("the trace cannot go to standard output, which is the program's");
  }
  char *path = must_find_program(argv[0]);
  session_check_program(path, argv[0]);
  output_protect(path);
  record(path, argv);
}

const Command record_command = {
    "record",
    "Write a program's allocation calls to a trace",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .description = "Runs a program on its own allocator, and writes every allocation call of its "
                   "threads and child processes to a trace, for croft info and croft replay.",
    .options = {options},
    .run = record_main,
};
