/* croft report: renders saved results again. */

#include "cli/command.h"
#include "report/formats.h"
#include "report/outputs.h"
#include "support/options.h"

#include <stdlib.h>

static const char help[] =
    "Usage: croft report [OPTION...] FILE.json\n"
    "\n"
    "Shows the results that compare, bench or replay saved with --json, or converts them.\n"
    "\n"
    "Options:\n";

static void print_tables(const Results *results) {
  for (size_t i = 0; i < results->table_count; i++) {
    write_text_table(stdout, &results->tables[i], i > 0 ? &results->tables[i - 1] : NULL);
  }
  write_text_overview(stdout, results);
}

static int report_main(int argc, char **argv) {
  static const struct option options[] = {{"help", no_argument, NULL, 'h'}, OUTPUT_OPTIONS, {0}};
  Outputs outputs = {0};
  for (int option; (option = next_option(argc, argv, "h", options)) != -1;) {
    if (!outputs_option(&outputs, option, optarg)) {
      printf("%s%s", help, outputs_help);
      return EXIT_SUCCESS;
    }
  }
  if (optind == argc) {
    usage_error("no file of results to read");
  }
  if (optind + 1 < argc) {
    usage_error("one file at a time, please: '%s' is a second", argv[optind + 1]);
  }
  outputs_protect(&outputs, argv[optind]);
  Results results = read_json(argv[optind]);
  if (!outputs_replace_text(&outputs)) {
    print_tables(&results);
  }
  if (results.table_count == 0) {
    complain("%s holds no results", argv[optind]);
  }
  return outputs_write(&outputs, &results) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command report_command = {"report", "Show or convert saved results", 40, report_main};
