/* croft report: renders saved results again. */

#include "cli/command.h"
#include "cli/outputs.h"
#include "report/formats.h"

#include <stdlib.h>

static void print_tables(const Results *results) {
  for (size_t i = 0; i < results->table_count; i++) {
    write_text_table(stdout, &results->tables[i], i > 0 ? &results->tables[i - 1] : NULL);
  }
  write_text_overview(stdout, results);
}

static int report_main(char **argv) {
  Results results = read_json(argv[0]);
  if (!outputs_replace_text()) {
    print_tables(&results);
  }
  if (results.table_count == 0) {
    complain("%s holds no results", argv[0]);
  }
  return outputs_write(&results) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command report_command = {
    "report",
    "Show or convert saved results",
    .usage = "FILE.json",
    .description =
        "Shows the results that compare, bench or replay saved with --json, or converts them.",
    .options = {output_options},
    .operands = OPERANDS_FILE,
    .run = report_main,
};
