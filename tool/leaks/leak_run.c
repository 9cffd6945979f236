#include "leaks/leak_run.h"

#include "leaks/search.h"
#include "support/child.h"
#include "support/environment.h"
#include "symbols/program.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct CheckedProcess {
  LeakRequest request;
  bool has_ended;
  bool is_executing; /* its heap may go at any moment, and with it all that it has lost */
  LeakReport report;
} CheckedProcess;

typedef struct LeakRun {
  LeakSettings *settings;
  Session *session;
  GPtrArray *processes;  /* in the order in which they started */
  GHashTable *latest;    /* from a process id to one of those */
  GHashTable *functions; /* from a program's CodeFile to its __lsan_default_suppressions */
} LeakRun;

static void search(LeakRun *run, CheckedProcess *checked, bool at_exit) {
  const Process *process = &checked->report.process;
  BlindSpots *spots = &run->session->blind_spots;
  int error = inspected_heap_search(&checked->request, run->settings->suppressions,
                                    &checked->report, spots);
  if (error == 0) {
    checked->report.at_exit = at_exit;
  } else if (error != ESRCH) {
    blind_spots_add(spots, "cannot search %s (pid %d): %s", process->program, process->pid,
                    tracee_explain(error));
  } else if (!checked->is_executing && checked->report.leaks == NULL &&
             process->pid != run->session->child) {
    blind_spots_add(spots,
                    "a process of %s ended without being searched; was it killed by a signal?",
                    process->program);
  }
  checked->has_ended = at_exit || error == ESRCH;
}

static uint64_t find_default_suppressions(LeakRun *run, pid_t pid) {
  const Binary *program = proc_is_of_own_namespace() ? binary_of_program(pid) : NULL;
  CodeFile *file = program == NULL ? NULL : program->file;
  void *address = NULL;
  if (file != NULL && !g_hash_table_lookup_extended(run->functions, file, NULL, &address)) {
    address = (void *)elf_file_find_symbol(&file->opened, "__lsan_default_suppressions", false);
    g_hash_table_insert(run->functions, file, address);
  }
  return (uintptr_t)address;
}

static void hear_request(LeakRun *run, CheckedProcess *checked, const Message *message) {
  const LeakRequest *request = message->bytes;
  if (checked == NULL || checked->request.identity != request->identity) {
    if (checked != NULL) {
      checked->has_ended = true; /* by an exec */
    }
    checked = g_new0(CheckedProcess, 1);
    g_ptr_array_add(run->processes, checked);
    g_hash_table_insert(run->latest, GINT_TO_POINTER(message->sender.pid), checked);
  }
  checked->request = *request;
  checked->report.process = message->sender;
  if (message->topic == TOPIC_SEARCH) {
    search(run, checked, true);
  } else if (run->session->signal != 0 && run->processes->len == 1) {
    complain("for a report, run: kill -%s %d", sigabbrev_np(run->session->signal), getpid());
  }
}

static void on_message(void *context, const Message *message) {
  LeakRun *run = context;
  CheckedProcess *checked = g_hash_table_lookup(run->latest, GINT_TO_POINTER(message->sender.pid));
  Topic topic = message->topic;
  if (topic == TOPIC_EXECUTING && message->length == sizeof(Execution) && checked != NULL) {
    checked->is_executing = ((const Execution *)message->bytes)->replaces_sender;
  } else if (topic == TOPIC_FIND_SUPPRESSIONS) {
    *message->reply = find_default_suppressions(run, message->sender.pid);
  } else if ((topic == TOPIC_SEARCHABLE || topic == TOPIC_SEARCH) &&
             message->length == sizeof(LeakRequest)) {
    hear_request(run, checked, message);
  }
}

/* Searches the processes that are still running, and reports. Returns whether anything is lost. */
static bool report(LeakRun *run) {
  g_autoptr(GPtrArray) reports = g_ptr_array_new();
  FOR_EACH(CheckedProcess, checked, run->processes) {
    if (!checked->has_ended) {
      search(run, checked, false);
    }
    if (checked->report.leaks != NULL) {
      g_ptr_array_add(reports, &checked->report);
    }
  }
  return leak_reports_write(reports, &run->session->blind_spots, &run->settings->output);
}

static void on_signal(void *run) {
  report(run);
}

/* Silence must not pass for a clean result. */
static void check_searched_at_exit(LeakRun *run, const char *name, int status) {
  Session *session = run->session;
  const CheckedProcess *program = g_hash_table_lookup(run->latest, GINT_TO_POINTER(session->child));
  if (program != NULL && program->report.at_exit) {
    return;
  }
  g_autofree char *ending = child_describe_status(status);
  if (WIFSIGNALED(status)) {
    blind_spots_add(&session->blind_spots, "'%s' %s, so it was not searched at exit%s", name,
                    ending,
                    session->signal != 0 ? "" : "; --signal searches a program while it runs");
  } else if (session->blind_spots.found == NULL) {
    blind_spots_add(&session->blind_spots, "'%s' %s without being searched", name, ending);
  }
}

void leak_run(LeakSettings *settings, char **argv) {
  Session *session = &settings->session;
  LeakRun run = {settings, session, g_ptr_array_new(), g_hash_table_new(NULL, NULL),
                 g_hash_table_new(NULL, NULL)};
  session->library = "croft/libcroft-leaks.so";
  session->context = &run;
  session->on_message = on_message;
  session->on_signal = on_signal;
  g_auto(GStrv) environment = g_get_environ();
  int status = session_run(session, must_find_program(argv[0]), argv, &environment);
  check_searched_at_exit(&run, argv[0], status);
  if (report(&run) && status == 0) {
    status = W_EXITCODE((int)settings->exit_code, 0);
  }
  session_exit(session, status, !settings->output.has_failed);
}
