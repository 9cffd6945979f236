/* croft info: says what a trace holds. */

#include "cli/command.h"
#include "support/output.h"
#include "trace/summary.h"

#include <stdlib.h>

static TraceSummary summary;
static TraceRequest request = {.on_event = trace_summary_count, .context = &summary};
static const char *json_path;

static const Option options[] = {
    {"process", "PID", "count only this process (default: all together)", 'p',
     .count = &request.pid, .least = 1, .most = INT64_MAX},
    {"json", "FILE", "also write the figures as JSON; - replaces the text", .output = &json_path},
    {0},
};

static int info_main(char **operands) {
  const char *path = operands[0];
  summary.trace = trace_must_read(input_open(path), path, &request);
  if (!output_is_standard(json_path)) {
    trace_summary_print(stdout, &summary);
  }
  FILE *file = json_path != NULL ? output_open(json_path) : NULL;
  if (file != NULL) {
    trace_summary_write_json(file, &summary);
  }
  bool is_written = json_path == NULL || (file != NULL && output_close(file, json_path));
  trace_warn(&summary.trace, path);
  return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command info_command = {
    "info",
    "Summarise an allocation trace",
    .usage = "FILE",
    .description = "Counts the calls in an allocation trace, finds the peak of live bytes, and "
                   "shows how big its blocks are and how long they live.\n" TRACE_FILE_HELP,
    .options = {options},
    .operands = OPERANDS_FILE,
    .noun = "trace",
    .run = info_main,
};
