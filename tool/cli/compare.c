/* croft compare: measures the user's program on each allocator and collector. */

#include "cli/command.h"
#include "measure/figures.h"
#include "report/comparison.h"
#include "support/memory.h"
#include "support/options.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: croft compare [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program on each allocator, and on each collector if it uses libgc, and says which is\n"
    "best for it. By default: one warm-up, then 15 seconds of rounds, and at least 5 of them.\n"
    "\n"
    "With --client, the program is a server. Each run starts it on the contender, waits until\n"
    "--ready succeeds, runs the client on the system's allocator, and stops the server. The wall\n"
    "time is then the client's; memory and CPU time are the server's, with its children.\n"
    "\n"
    "Options:\n"
    "  --input FILE        give each run this file as its standard input\n"
    "  --prepare COMMAND   run this shell command, untimed, before each run\n"
    "  --client COMMAND    put the server under load with this shell command\n"
    "  --ready COMMAND     first repeat this shell command until it succeeds, for up to 30 "
    "seconds\n"
    "                      or --timeout\n"
    "  --settle DURATION   measure the server's memory this long after the client (default 500ms)\n"
    "  --metric NAME=REGEX  take a figure from the output of the client, or else of the program:\n"
    "                      the first (group) of the last match; may be repeated\n"
    "  --more-is-better NAME  judge by this metric in place of time, the highest winning\n"
    "  --less-is-better NAME  judge by this metric in place of time, the lowest winning\n";

/* Long enough for a server to notice that its connections have closed. */
static const double USUAL_SETTLE_SECONDS = 0.5;

/* What the options say, beside those that all comparisons share. */
typedef struct CompareOptions {
  Trial trial;
  Words more_is_better, less_is_better;
  bool settle_given;
} CompareOptions;

static void check_input(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
    fail(EXIT_USAGE, "cannot read '%s': %s", path, strerror(errno));
  }
  if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
    fail(EXIT_USAGE, "--input needs a file that every run can read afresh, which '%s' is not",
         path);
  }
}

static void check_program(const char *name) {
  if (program_find(name) == NULL && errno == ENOENT && strchr(name, ' ') != NULL) {
    fail(EXIT_USAGE, "cannot run '%s': no such program (give its arguments as separate words)",
         name);
  }
  free(must_find_program(name));
}

static char *describe_command(char *const *argv, const char *input) {
  char *command = shell_join(argv);
  if (input == NULL) {
    return command;
  }
  char *file = shell_quote(input);
  char *redirected = must_format("%s < %s", command, file);
  free(file);
  free(command);
  return redirected;
}

static void enter_all(Trial *trial, Contenders contenders, char *const *argv, bool need_collector) {
  for (size_t i = 0; i < contenders.count; i++) {
    const Contender *contender = &contenders.items[i];
    trial_enter(trial, contender->name, contender, argv)->needs_collector = need_collector;
  }
}

static const char *shell_command(const char *option, const char *text, const char *earlier) {
  if (text[strspn(text, " \t\n")] == '\0' || strncmp(text, "--", 2) == 0) {
    usage_error("%s needs a shell command, not '%s'", option, text);
  }
  if (earlier != NULL) {
    usage_error("%s can be given only once; join the commands with &&", option);
  }
  return text;
}

static void add_metric(Trial *trial, const char *text) {
  Metric metric = metric_parse(text);
  for (size_t i = 0; i < trial->metric_count; i++) {
    if (strcmp(trial->metrics[i].name, metric.name) == 0) {
      usage_error("two metrics are named '%s'", metric.name);
    }
  }
  if (figure_is_built_in(metric.name)) {
    usage_error("'%s' is a figure that is always measured; give the metric another name",
                metric.name);
  }
  *APPEND(trial->metrics, trial->metric_count) = metric;
}

/* False if it is not one of this command's own. */
static bool read_option(CompareOptions *options, int option, const char *value) {
  Trial *trial = &options->trial;
  switch (option) {
  case 'i':
    check_input(value);
    trial->input = value;
    return true;
  case 'p':
    trial->prepare = value;
    return true;
  case 'c':
    trial->server.client = shell_command("--client", value, trial->server.client);
    return true;
  case 'r':
    trial->server.ready = shell_command("--ready", value, trial->server.ready);
    return true;
  case 's':
    if (!parse_duration(value, &trial->server.settle_seconds)) {
      usage_error("--settle needs a length of time such as 0, 500ms or 10s, not '%s'", value);
    }
    options->settle_given = true;
    return true;
  case 'm':
    add_metric(trial, value);
    return true;
  case 'M':
  case 'L':
    words_add(option == 'M' ? &options->more_is_better : &options->less_is_better, value);
    return true;
  default:
    return false;
  }
}

static void set_directions(Trial *trial, const Words *names, Direction direction) {
  for (size_t i = 0; i < names->count; i++) {
    Metric *metric = trial->metrics, *end = metric + trial->metric_count;
    while (metric < end && strcmp(metric->name, names->items[i]) != 0) {
      metric++;
    }
    if (metric == end) {
      usage_error("--%s-is-better needs the name of a --metric, not '%s'",
                  direction == MORE_IS_BETTER ? "more" : "less", names->items[i]);
    }
    if (metric->direction != DIRECTION_UNKNOWN && metric->direction != direction) {
      usage_error("more and less of '%s' cannot both be better", metric->name);
    }
    metric->direction = direction;
  }
}

static void check_options(CompareOptions *options) {
  Trial *trial = &options->trial;
  if (trial->server.client == NULL && (trial->server.ready != NULL || options->settle_given)) {
    usage_error("%s is for a server, which needs a --client",
                trial->server.ready != NULL ? "--ready" : "--settle");
  }
  set_directions(trial, &options->more_is_better, MORE_IS_BETTER);
  set_directions(trial, &options->less_is_better, LESS_IS_BETTER);
}

static int compare_main(int argc, char **argv) {
  static const struct option table[] = {{"input", required_argument, NULL, 'i'},
                                        {"prepare", required_argument, NULL, 'p'},
                                        {"client", required_argument, NULL, 'c'},
                                        {"ready", required_argument, NULL, 'r'},
                                        {"settle", required_argument, NULL, 's'},
                                        {"metric", required_argument, NULL, 'm'},
                                        {"more-is-better", required_argument, NULL, 'M'},
                                        {"less-is-better", required_argument, NULL, 'L'},
                                        {"help", no_argument, NULL, 'h'},
                                        COMPARISON_OPTIONS,
                                        {0}};
  Comparison comparison = {0};
  CompareOptions options = {.trial.server.settle_seconds = USUAL_SETTLE_SECONDS};
  for (int option; (option = next_option(argc, argv, "+h", table)) != -1;) {
    if (!read_option(&options, option, optarg) && !comparison_option(&comparison, option, optarg)) {
      comparison_print_help(help);
      return EXIT_SUCCESS;
    }
  }
  check_options(&options);
  if (optind == argc) {
    usage_error("no program to compare on");
  }
  argv += optind;
  const char *input = options.trial.input;
  check_program(argv[0]);
  outputs_protect(&comparison.outputs, argv[0]);
  outputs_protect(&comparison.outputs, input != NULL ? input : "");

  Trial *trial = APPEND(comparison.trials, comparison.trial_count);
  *trial = options.trial;
  trial->command = trial->workload = describe_command(argv, input);
  if (comparison.with.count > 0) {
    enter_all(trial, contenders_parse(&comparison.with, NULL), argv, false);
  } else {
    enter_all(trial, contenders_installed(), argv, false);
    enter_all(trial, contenders_installed_collectors(), argv, true);
  }
  return comparison_run(&comparison);
}

const Command compare_command = {"compare", "Find the best allocator or collector for a program",
                                 20, compare_main};
