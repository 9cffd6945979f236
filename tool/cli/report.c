/* croft report: renders saved results again. */

#include "cli/comparison.h"
#include "report/formats.h"

static int report_main(char **argv) {
  Results results = read_json(argv[0]);
  if (results.table_count == 0) {
    complain("%s holds no results", argv[0]);
  }
  return comparison_report(&results);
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
