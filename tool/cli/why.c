/* croft why: says why a process is so large, or was when it died. */

#include "cli/command.h"
#include "profile/summary.h"
#include "profile/write.h"
#include "support/output.h"
#include "why/answer.h"

#include <stdlib.h>

static ProfileFiles files;
static uint64_t top;

static const Option options[] = {
    {"html", "FILE", "write a page with the answer, a timeline and a flame graph",
     .output = &files.html},
    {"output", "FILE", "write the last live heap for pprof, or for 'croft profile --base'", 'o',
     .output = &files.pprof},
    {"json", "FILE", "write the answer, the sites and the timeline; - replaces the text",
     .output = &files.json},
    {"top", "N", "print N sites that grew, and N that hold most", .preset = "5", .count = &top,
     .most = UINT32_MAX},
    {0},
};

static int why_main(char **operands) {
  RecordSource source = record_source_open(operands[0]);
  Findings findings = findings_of(&source);
  g_autoptr(GPtrArray) sentences = answer_sentences(&findings);
  g_autoptr(GPtrArray) warnings = g_ptr_array_new();
  if (source.record.head != NULL && checked_value(source.record.head->is_cut_short)) {
    g_ptr_array_add(warnings, "the disk filled up, and the process ran on after its last reading");
    complain("%s", (char *)warnings->pdata[0]);
  }
  g_autofree char *title = g_strconcat(
      "Memory of ", findings.process.pid != 0 ? findings.process.program : "a process", NULL);
  json_auto_t *json = answer_to_json(&findings, sentences);
  bool is_written = profile_write(
      &(ProfileReport){findings.profile, NULL, MEASURE_AT_END, title, sentences, warnings, json},
      &files);
  if (!output_is_standard(files.json) && !output_is_standard(files.html) &&
      !output_is_standard(files.pprof)) {
    answer_print(stdout, &findings, sentences, top);
    is_written &= output_close(stdout, "-");
    if (findings.misuse == NULL) {
      summary_print_interval(findings.profile);
    }
  }
  return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command why_command = {
    "why",
    "Say why a process was killed for memory",
    .usage = "FILE\nFOLDER\nPID",
    .description =
        "Reads the record of a process that was started with CROFT_OPTIONS=recorder=FOLDER. It "
        "says "
        "how large the process was against its limit, whether that was live data, since when it "
        "had "
        "grown, and which lines did that. If the option guard stopped the process, it shows that "
        "report.\n"
        "A FOLDER stands for its newest record, of a dead process if there is one. A PID stands "
        "for "
        "the record of a running process.",
    .example = "croft why --html why.html /var/tmp/records",
    .options = {options},
    .operands = OPERANDS_FILE,
    .noun = "record",
    .run = why_main,
};
