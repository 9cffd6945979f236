/* croft compare: measures the user's program on each allocator and collector. */

#include "cli/comparison.h"
#include "measure/figures.h"
#include "support/memory.h"
#include "support/output.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Trial trial;
static Words more_is_better, less_is_better;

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

static void enter_all(Contenders contenders, char *const *argv, bool need_collector) {
  for (size_t i = 0; i < contenders.count; i++) {
    const Contender *contender = &contenders.items[i];
    trial_enter(&trial, contender->name, contender, argv)->needs_collector = need_collector;
  }
}

static void parse_shell_command(const Option *option, const char *text) {
  if (text[strspn(text, " \t\n")] == '\0' || g_str_has_prefix(text, "--")) {
    usage_error("--%s needs a shell command, not '%s'", option->name, text);
  }
  if (*option->text != NULL) {
    usage_error("--%s can be given only once; join the commands with &&", option->name);
  }
  *option->text = text;
}

static void parse_metric(const Option *option, const char *text) {
  (void)option;
  Metric metric = metric_parse(text);
  for (size_t i = 0; i < trial.metric_count; i++) {
    if (strcmp(trial.metrics[i].name, metric.name) == 0) {
      usage_error("two metrics are named '%s'", metric.name);
    }
  }
  if (figure_is_built_in(metric.name)) {
    usage_error("'%s' is a figure that is always measured; give the metric another name",
                metric.name);
  }
  *APPEND(trial.metrics, trial.metric_count) = metric;
}

static void parse_direction(const Option *option, const char *name) {
  words_add(g_str_has_prefix(option->name, "more") ? &more_is_better : &less_is_better, name);
}

static const Option options[] = {
    {"input", "FILE", "give each run this file as its standard input", .text = &trial.input},
    {"prepare", "COMMAND", "run this shell command, untimed, before each run",
     .text = &trial.prepare},
    {"client", "COMMAND", "put the server under load with this shell command",
     .parse = parse_shell_command, .text = &trial.server.client},
    {"ready", "COMMAND",
     "first repeat this shell command until it succeeds, for up to 30 seconds or --timeout",
     .parse = parse_shell_command, .text = &trial.server.ready},
    /* Long enough for a server to notice that its connections have closed. */
    {"settle", "DURATION", "measure the server's memory this long after the client",
     .preset = "500ms", .seconds = &trial.server.settle_seconds, .allows_zero = true},
    {"metric", "NAME=REGEX",
     "take a figure from the output of the client, or else of the program: the first (group) of "
     "the last match; may be repeated",
     .parse = parse_metric},
    {"more-is-better", "NAME", "judge by this metric in place of time, the highest winning",
     .parse = parse_direction},
    {"less-is-better", "NAME", "judge by this metric in place of time, the lowest winning",
     .parse = parse_direction},
    {0},
};

static void set_directions(const Words *names, Direction direction) {
  for (size_t i = 0; i < names->count; i++) {
    Metric *metric = trial.metrics, *end = metric + trial.metric_count;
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

static int compare_main(char **argv) {
  if (trial.server.client == NULL && (trial.server.ready != NULL || command_was_given("settle"))) {
    usage_error("%s is for a server, which needs a --client",
                trial.server.ready != NULL ? "--ready" : "--settle");
  }
  set_directions(&more_is_better, MORE_IS_BETTER);
  set_directions(&less_is_better, LESS_IS_BETTER);
  if (trial.input != NULL) {
    check_input(trial.input);
    output_protect(trial.input);
  }
  check_program(argv[0]);
  output_protect(argv[0]);

  trial.command = trial.workload = describe_command(argv, trial.input);
  if (comparison.with.count > 0) {
    enter_all(contenders_parse(&comparison.with, NULL), argv, false);
  } else {
    enter_all(contenders_installed(), argv, false);
    enter_all(contenders_installed_collectors(), argv, true);
  }
  return comparison_run(&trial, 1);
}

const Command compare_command = {
    "compare",
    "Find the best allocator or collector for a program",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .description =
        "Runs a program on each allocator, and on each collector if it uses libgc, and says which "
        "is best for it. By default: one warm-up, then 15 seconds of rounds, and at least 5 of "
        "them.\n"
        "With --client, the program is a server. Each run starts it on the contender, waits until "
        "--ready succeeds, runs the client on the system's allocator, and stops the server. The "
        "wall time is then the client's; memory and CPU time are the server's, with its children.",
    .options = {options, comparison_options, output_options},
    .run = compare_main,
    .append = comparison_describe_contenders,
};
