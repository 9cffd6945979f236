/* croft leaks: reports the blocks that a program can no longer reach. */

#include "cli/command.h"
#include "leaks/leak_report.h"
#include "leaks/suppressions.h"
#include "process/tracee.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/memory.h"
#include "support/output.h"
#include "support/parse.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JSON_VERSION = 1 };

typedef struct CheckedProcess {
  LeakRequest request;
  enum { RUNNING, ENDED } state;
  bool searched, printed;
  bool is_executing; /* its heap may go at any moment, and with it all that it has lost */
  LeakReport report; /* the latest */
} CheckedProcess;

typedef struct LeakRun {
  Session session;
  Words suppressions;
  const char *json_path;
  size_t top;
  uint64_t exit_code;
  CheckedProcess *processes;
  size_t process_count;
  bool is_unwritten; /* the JSON; the user has been told */
} LeakRun;

static void search(LeakRun *run, CheckedProcess *watched, bool at_exit) {
  const Process *process = &watched->report.process;
  Findings findings;
  int error = search_process(process->pid, &watched->request, &run->suppressions, &findings);
  if (error == 0) {
    watched->report.at_exit = at_exit;
    leak_report_fill(&watched->report, &findings);
    watched->searched = true;
    watched->printed = false;
  } else if (error != ESRCH) {
    blind_spots_add(&run->session.blind_spots, "cannot search %s (pid %d): %s", process->program,
                    process->pid, tracee_explain(error));
  } else if (!watched->is_executing && !watched->searched && process->pid != run->session.child) {
    blind_spots_add(&run->session.blind_spots,
                    "a process of %s ended without being searched; was it killed by a signal?",
                    process->program);
  }
  findings_free(&findings);
  watched->state = at_exit || error == ESRCH ? ENDED : RUNNING;
}

static CheckedProcess *find_latest(const LeakRun *run, pid_t pid) {
  for (size_t i = run->process_count; i-- > 0;) {
    if (run->processes[i].report.process.pid == pid) {
      return &run->processes[i];
    }
  }
  return NULL;
}

static void on_message(void *context, const Message *message) {
  LeakRun *run = context;
  CheckedProcess *watched = find_latest(run, message->sender.pid);
  if (message->topic == TOPIC_EXECUTING && message->length == sizeof(Execution) &&
      watched != NULL) {
    watched->is_executing = ((const Execution *)message->bytes)->replaces_sender;
  }
  if ((message->topic != TOPIC_SEARCHABLE && message->topic != TOPIC_SEARCH) ||
      message->length != sizeof(LeakRequest)) {
    return;
  }
  const LeakRequest *request = message->bytes;
  if (watched == NULL || watched->request.identity != request->identity) {
    if (watched != NULL) {
      watched->state = ENDED; /* by an exec */
    }
    watched = APPEND(run->processes, run->process_count);
  }
  watched->request = *request;
  watched->report.process = message->sender;
  if (message->topic == TOPIC_SEARCH) {
    search(run, watched, true);
  } else if (run->session.signal != 0 && run->process_count == 1) {
    complain("for a report, run: kill -%s %d", sigabbrev_np(run->session.signal), getpid());
  }
}

static bool write_json(const LeakRun *run, const LeakTotals *totals) {
  json_t *root = json_pack("{s:i}", "version", JSON_VERSION), *processes = json_array();
  totals_to_json(root, totals);
  for (size_t i = 0; i < run->process_count; i++) {
    if (run->processes[i].searched) {
      json_array_append_new(processes, leak_report_to_json(&run->processes[i].report));
    }
  }
  json_object_set_new(root, "processes", processes);
  json_t *unseen = json_array();
  for (size_t i = 0; i < run->session.blind_spots.found.count; i++) {
    json_array_append_new(unseen, json_string(run->session.blind_spots.found.items[i]));
  }
  json_object_set_new(root, "unseen", unseen);
  FILE *file = output_open(run->json_path);
  if (file != NULL) {
    json_dumpf(root, file, JSON_INDENT(2));
    fputc('\n', file);
  }
  json_decref(root);
  return file != NULL && output_close(file, run->json_path);
}

/* Searches the processes that are still running, and shows what has not been shown. */
static LeakTotals report(LeakRun *run) {
  LeakTotals totals = {0};
  size_t searched = 0;
  for (size_t i = 0; i < run->process_count; i++) {
    CheckedProcess *watched = &run->processes[i];
    if (watched->state == RUNNING) {
      search(run, watched, false);
    }
    if (!watched->printed) {
      leak_report_print(stderr, &watched->report, run->top);
      watched->printed = true;
    }
    totals_add(&totals, &watched->report.totals);
    searched += watched->searched;
  }
  if (run->json_path != NULL && !write_json(run, &totals)) {
    run->is_unwritten = true;
  }
  if (searched != 0) {
    totals_print(&totals, searched, run->session.blind_spots.found.count == 0);
  }
  return totals;
}

static void on_signal(void *run) {
  report(run);
}

static LeakRun the_run = {.session = {.library = "croft/libcroft-leaks.so",
                                      .context = &the_run,
                                      .on_message = on_message,
                                      .on_signal = on_signal}};

static void parse_signal(const Option *option, const char *text) {
  (void)option;
  static const int usable[] = {SIGUSR1, SIGUSR2, SIGHUP, SIGINT,  SIGQUIT,
                               SIGTERM, SIGALRM, SIGURG, SIGWINCH};
  const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
  uint64_t number = 0;
  bool is_number = parse_count(text, &number);
  for (size_t i = 0; i < COUNT_OF(usable); i++) {
    if (is_number ? number == (uint64_t)usable[i] : !strcasecmp(name, sigabbrev_np(usable[i]))) {
      the_run.session.signal = usable[i];
      return;
    }
  }
  usage_error("--signal takes USR1, USR2, HUP, INT, QUIT, TERM, ALRM, URG or WINCH, not '%s'",
              text);
}

static void parse_suppressions(const Option *option, const char *path) {
  (void)option;
  suppressions_read(&the_run.suppressions, path);
}

static const Option options[] = {
    {"signal", "NAME", "also report whenever croft gets this signal, such as USR1",
     .parse = parse_signal},
    {"suppressions", "FILE", "ignore leaks that match a leak:PATTERN line; may be repeated",
     .parse = parse_suppressions},
    {"json", "FILE", "also write the report as JSON; - is standard output",
     .output = &the_run.json_path},
    {"top", "N", "print the N largest leaks of each process", .preset = "20", .count = &the_run.top,
     .most = UINT32_MAX},
    {"depth", "N", "keep N frames of each stack", .preset = "32", .count = &the_run.session.depth,
     .least = 1, .most = MAX_STACK_DEPTH},
    /* The status is LeakSanitizer's, which scripts already know. */
    {"exit-code", "N", "the exit status if the program succeeds but leaks", .preset = "23",
     .count = &the_run.exit_code, .most = UINT8_MAX},
    PARTIAL_OPTION(&the_run.session.blind_spots.are_accepted),
    {0},
};

/* Silence must not pass for a clean result. */
static void check_searched_at_exit(LeakRun *run, const char *name, int status) {
  const CheckedProcess *program = find_latest(run, run->session.child);
  if (program != NULL && program->report.at_exit) {
    return;
  }
  char *ending = child_describe_status(status);
  BlindSpots *spots = &run->session.blind_spots;
  if (WIFSIGNALED(status)) {
    blind_spots_add(spots, "'%s' %s, so it was not searched at exit%s", name, ending,
                    run->session.signal != 0 ? "" : "; --signal searches a program while it runs");
  } else if (spots->found.count == 0) {
    blind_spots_add(spots, "'%s' %s without being searched", name, ending);
  }
  free(ending);
}

static int leaks_main(char **argv) {
  LeakRun *run = &the_run;
  char *path = must_find_program(argv[0]);
  Words environment = environment_inherit();
  int status = session_run(&run->session, path, argv, &environment);
  words_free(&environment);
  free(path);
  check_searched_at_exit(run, argv[0], status);
  LeakTotals totals = report(run);
  if (status == 0 && totals.direct.blocks + totals.indirect.blocks != 0) {
    status = W_EXITCODE((int)run->exit_code, 0);
  }
  session_exit(&run->session, status, !run->is_unwritten);
}

const Command leaks_command = {
    "leaks",
    "Find the memory that a program has lost",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .description = "Runs a program, and reports the blocks that it, or any process that it starts, "
                   "can no longer reach when it exits.",
    .example = "croft leaks --json leaks.json -- ./parser input.txt",
    .options = {options},
    .run = leaks_main,
};
