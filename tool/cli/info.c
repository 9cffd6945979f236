/* croft info: says what a trace holds. */

#include "cli/command.h"
#include "support/options.h"
#include "support/output.h"
#include "trace/file.h"
#include "trace/info/summary.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: croft info [OPTION...] FILE\n"
    "Counts the calls in an allocation trace, finds the peak of live bytes, and shows\n"
    "how big its blocks are and how long they live.\n"
    "\n"
    "FILE comes from croft record, mtrace, heaptrack, the malloc lab, logalloc or CSRI\n"
    "malloc, and may be compressed with gzip or zstd; - is standard input.\n"
    "\n"
    "Options:\n"
    "  -p, --process PID  count only this process (default: all together)\n"
    "      --json FILE    also write the figures as JSON; - replaces the text\n"
    "  -h, --help         show this help\n";

static int info_main(int argc, char **argv) {
  static const struct option options[] = {{"process", required_argument, NULL, 'p'},
                                          {"json", required_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  Summary summary = {0};
  TraceRequest request = {.on_event = summary_count, .context = &summary};
  const char *json_path = NULL;
  for (int option; (option = next_option(argc, argv, "p:h", options)) != -1;) {
    if (option == 'p') {
      request.pid = option_count("--process", optarg, 1, INT64_MAX);
    } else if (option == 'j') {
      json_path = optarg;
    } else {
      fputs(help, stdout);
      return EXIT_SUCCESS;
    }
  }
  const char *path = trace_file_operand(argc - optind, argv + optind);
  if (json_path != NULL) {
    output_check(json_path);
    trace_file_protect(path, json_path);
  }
  summary.trace = trace_file_read(trace_file_open(path), path, &request);

  bool is_written = true;
  if (json_path == NULL || strcmp(json_path, "-") != 0) {
    summary_print(&summary, stdout);
    is_written = output_close(stdout, "-");
  }
  if (json_path != NULL) {
    FILE *file = output_open(json_path);
    if (file != NULL) {
      summary_write_json(&summary, file);
    }
    is_written &= file != NULL && output_close(file, json_path);
  }
  trace_file_warn(&summary.trace, path);
  trace_free(&summary.trace);
  return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command info_command = {"info", "Summarise an allocation trace", 72, info_main};
