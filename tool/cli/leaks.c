/* croft leaks: reports the blocks that a program can no longer reach. */

#include "cli/command.h"
#include "leaks/leak_run.h"
#include "support/output.h"
#include "support/parse.h"

#include <signal.h>
#include <string.h>

static LeakSettings settings;
static GPtrArray *suppression_files;
static const char *pid_text;
static bool is_tree;

static void parse_signal(const Option *option, const char *text) {
  (void)option;
  static const int usable[] = {SIGUSR1, SIGUSR2, SIGHUP, SIGINT,  SIGQUIT,
                               SIGTERM, SIGALRM, SIGURG, SIGWINCH};
  const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
  uint64_t number = 0;
  bool is_number = parse_count(text, &number);
  for (size_t i = 0; i < G_N_ELEMENTS(usable); i++) {
    if (is_number ? number == (uint64_t)usable[i] : !strcasecmp(name, sigabbrev_np(usable[i]))) {
      settings.session.signal = usable[i];
      return;
    }
  }
  usage_error("--signal takes USR1, USR2, HUP, INT, QUIT, TERM, ALRM, URG or WINCH, not '%s'",
              text);
}

static void parse_suppressions(const Option *option, const char *path) {
  (void)option;
  suppression_files = suppression_files != NULL ? suppression_files : g_ptr_array_new();
  g_ptr_array_add(suppression_files, g_strdup(path));
}

static const Option options[] = {
    {"pid", "PID", "search this running process, which is on Croft", .text = &pid_text},
    {"tree", NULL, "with --pid: search its descendants too", .flag = &is_tree},
    {"signal", "NAME", "also report whenever croft gets this signal, such as USR1",
     .parse = parse_signal},
    {"suppressions", "FILE", "ignore leaks that match a leak:PATTERN line; may be repeated",
     .parse = parse_suppressions},
    {"json", "FILE", "also write the report as JSON; - is standard output",
     .output = &settings.output.json_path},
    {"top", "N", "print the N largest leaks of each process", .preset = "20",
     .count = &settings.output.top, .most = UINT32_MAX},
    {"depth", "N", "keep N frames of each stack", .preset = "32", .count = &settings.session.depth,
     .least = 1, .most = MAX_STACK_DEPTH},
    /* The status is LeakSanitizer's, which scripts already know. */
    {"exit-code", "N", "the exit status if the program succeeds but leaks", .preset = "23",
     .count = &settings.exit_code, .most = UINT8_MAX},
    PARTIAL_OPTION(&settings.session.blind_spots.are_accepted),
    {0},
};

static int leaks_main(char **argv) {
  if ((pid_text != NULL) == (argv[0] != NULL)) {
    usage_error(pid_text != NULL ? "give either --pid or a program to run, but not both"
                                 : "no program to run");
  } else if (pid_text != NULL ? settings.session.signal != 0 : is_tree) {
    usage_error(pid_text != NULL ? "--signal needs a program to run, not --pid"
                                 : "--tree needs --pid");
  }
  settings.suppressions = suppressions_new(NULL);
  for (guint i = 0; suppression_files != NULL && i < suppression_files->len; i++) {
    output_protect(suppression_files->pdata[i]);
    suppressions_read(settings.suppressions, suppression_files->pdata[i]);
  }
  if (pid_text != NULL) {
    leak_search_running(&settings, target_parse(pid_text), is_tree);
  }
  leak_run(&settings, argv);
}

const Command leaks_command = {
    "leaks",
    "Find the memory that a program has lost",
    .usage = "[--] PROGRAM [ARGUMENT...]\n--pid PID [--tree]",
    .description =
        "Runs a program, and reports the blocks that it, or any process that it starts, "
        "can no longer reach when it exits.\n"
        "With --pid it searches a process that is running on Croft, which pauses meanwhile.",
    .example = "croft leaks --json leaks.json -- ./parser input.txt",
    .options = {options},
    .may_lack_operands = true,
    .run = leaks_main,
};
