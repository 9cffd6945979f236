/* croft top: shows where a running process's memory is. */

#include "cli/command.h"
#include "process/pace.h"
#include "process/request.h"
#include "support/output.h"
#include "top/monitor.h"

#include <unistd.h>

/* Rates need some time, but the first reading should not keep the user waiting. */
#define FIRST_SECONDS 0.25

static double every;
static uint64_t count = UINT64_MAX;
static const char *json_path, *prometheus_path;
static bool is_tree, follows;

static const Option options[] = {
    {"tree", NULL, "show its descendants too, each and in sum", .flag = &is_tree},
    {"every", "TIME", "the time between readings", .preset = "1s", .seconds = &every},
    {"count", "N", "end after N readings", .count = &count, .least = 1, .most = UINT32_MAX},
    {"json", "FILE", "write one reading and end; - is standard output", .output = &json_path},
    {"follow", NULL, "with --json: go on, and write a line for each reading", .flag = &follows},
    {"prometheus", "FILE", "replace FILE at each reading, for node_exporter's textfile collector",
     .output = &prometheus_path},
    {0},
};

/* `stream` is that of the JSON or of the screen, once there is one. */
static bool give_reading(const Monitor *monitor, FILE **stream) {
  static const char clear_screen[] = "\033[H\033[J";
  if (json_path != NULL) {
    if (*stream == NULL && (*stream = output_open(json_path)) == NULL) {
      return false;
    }
    export_json(*stream, monitor, follows);
  } else if (prometheus_path == NULL) {
    fputs(isatty(STDOUT_FILENO) ? clear_screen : *stream == NULL ? "" : "\n", stdout);
    screen_print(*stream = stdout, monitor);
  }
  return (*stream == NULL || fflush(*stream) == 0) &&
         (prometheus_path == NULL || export_prometheus(prometheus_path, monitor));
}

static int top_main(char **operands) {
  bool is_single = json_path != NULL && !follows;
  if (is_single && command_was_given("count") && count > 1) {
    usage_error("--json writes one reading, so with --count it needs --follow");
  }
  static Monitor monitor;
  monitor_start(&monitor, target_parse_operand(operands), is_tree);
  pace_catch_interrupts();
  FILE *stream = NULL;
  bool succeeded = true;
  uint64_t taken = 0;
  double wait = command_was_given("every") ? every : FIRST_SECONDS;
  for (; succeeded && taken < (is_single ? 1 : count) && monitor_advance(&monitor, wait); taken++) {
    succeeded = give_reading(&monitor, &stream);
    wait = every;
  }
  monitor_stop(&monitor);
  if (monitor.has_ended && taken == 0) {
    request_fail(&monitor.tree->root);
  } else if (monitor.has_ended) {
    complain("%s has ended, or has become another program", monitor.tree->root.label);
    succeeded = prometheus_path == NULL || export_prometheus(prometheus_path, &monitor);
  }
  succeeded &=
      stream == NULL ? !is_single : output_close(stream, json_path != NULL ? json_path : "-");
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command top_command = {
    "top",
    "Show where a running process's memory is",
    .usage = "PID",
    .description =
        "Shows where the memory of a process that runs on Croft is, which sizes hold most of it, "
        "and how each has changed. It refreshes until you interrupt it or the process ends.",
    .example = "croft top $(pidof redis-server)",
    .options = {options},
    .operands = OPERANDS_OTHER,
    .run = top_main,
};
