/* croft report: renders saved results again. */

#include "cli/command.h"
#include "cli/outputs.h"
#include "report/formats.h"

#include <stdlib.h>

static int report_main(char **argv) {
  Results results = read_json(argv[0]);
  if (!outputs_replace_text()) {
    FOR_EACH_TABLE(table, &results) {
      write_text_table(stdout, table, table > results.tables ? table - 1 : NULL);
    }
    write_text_overview(stdout, &results);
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
