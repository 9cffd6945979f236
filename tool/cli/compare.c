/* croft compare: measures the user's program on each allocator and collector. */

#include "cli/comparison.h"
#include "measure/figures.h"
#include "support/lists.h"
#include "support/names.h"
#include "support/output.h"
#include "support/text.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Trial trial;
static json_t *directions; /* by the names that the user gave */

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

static char *describe_command(char **argv) {
  g_autofree char *command = shell_join(argv);
  g_autofree char *file = trial.input != NULL ? shell_quote(trial.input) : NULL;
  return g_strjoin(" < ", command, file, NULL);
}

static void enter_all(GArray *contenders, char **argv, bool need_collector) {
  FOR_EACH_ITEM(const Contender, contender, contenders) {
    Entrant entrant = {contender->name, *contender, argv, .needs_collector = need_collector};
    g_array_append_val(trial.entrants, entrant);
  }
  g_array_unref(contenders);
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
  Metric *metric = metric_parse(text);
  if (json_object_get(trial.table.metrics, metric->name) != NULL) {
    usage_error("two metrics are named '%s'", metric->name);
  }
  if (figure_is_built_in(metric->name)) {
    usage_error("'%s' is a figure that is always measured; give the metric another name",
                metric->name);
  }
  trial.metrics = g_slist_append(trial.metrics, metric);
  trial.table.metrics = trial.table.metrics != NULL ? trial.table.metrics : json_object();
  facts_add(trial.table.metrics, metric->name, direction_names[DIRECTION_UNKNOWN]);
}

static void parse_direction(const Option *option, const char *name) {
  const char *direction = direction_names[option->name[0] == 'm' ? MORE_IS_BETTER : LESS_IS_BETTER];
  const char *earlier = json_string_value(json_object_get(directions, name));
  if (earlier != NULL && !g_str_equal(earlier, direction)) {
    usage_error("more and less of '%s' cannot both be better", name);
  }
  directions = directions != NULL ? directions : json_object();
  facts_add(directions, name, direction);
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

static int compare_main(char **argv) {
  if (trial.server.client == NULL && (trial.server.ready != NULL || command_was_given("settle"))) {
    usage_error("%s is for a server, which needs a --client",
                trial.server.ready != NULL ? "--ready" : "--settle");
  }
  const char *name;
  json_t *direction;
  json_object_foreach(directions, name, direction) {
    if (json_object_get(trial.table.metrics, name) == NULL) {
      usage_error("--%.4s-is-better needs the name of a --metric, not '%s'",
                  json_string_value(direction), name);
    }
    json_object_set(trial.table.metrics, name, direction);
  }
  if (trial.input != NULL) {
    check_input(trial.input);
    output_protect(trial.input);
  }
  check_program(argv[0]);
  output_protect(argv[0]);

  trial.command = describe_command(argv);
  trial.table.workload = text_line(trial.command);
  trial.table.client = trial.server.client != NULL ? text_line(trial.server.client) : NULL;
  trial.entrants = g_array_new(FALSE, FALSE, sizeof(Entrant));
  if (comparison.with != NULL) {
    enter_all(contenders_parse(comparison.with, NULL), argv, false);
  } else {
    enter_all(contenders_installed(LIST_ALLOCATORS), argv, false);
    enter_all(contenders_installed(LIST_COLLECTORS), argv, true);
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
