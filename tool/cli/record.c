/* croft record: runs a program, and writes its allocation calls to a trace. */

#include "cli/command.h"
#include "session/session.h"
#include "support/format.h"
#include "support/names.h"
#include "support/output.h"
#include "symbols/program.h"
#include "trace/record/recording.h"

#include <fcntl.h>
#include <pthread.h>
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

static int record_main(char **argv) {
  if (g_str_equal(output, "-")) {
    usage_error("the trace cannot go to standard output, which is the program's");
  }
  char *path = must_find_program(argv[0]);
  session_check_program(path, argv[0]);
  output_protect(path);
  catch_unless_ignored(SIGXFSZ);
  catch_unless_ignored(SIGPIPE);
  g_auto(GStrv) environment = g_get_environ();
  Recording *recording = recording_open(&environment, output);
  int status = session_run(&session, path, argv, &environment);
  RecordingTotals totals = recording_close(recording);
  if (totals.error != 0) {
    complain("cannot write '%s': %s; the trace can be read up to that point", output,
             strerror(totals.error));
  } else {
    report(&totals, &session.blind_spots);
  }
  session_exit(&session, status, totals.error == 0);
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
