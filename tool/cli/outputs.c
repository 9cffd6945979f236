#include "cli/outputs.h"

#include "report/formats.h"
#include "support/output.h"

#include <glib.h>

static void (*const writers[])(FILE *, const Results *) = {write_json, write_csv, write_markdown,
                                                           write_html};
static const char *paths[G_N_ELEMENTS(writers)];

const Option output_options[] = {
    {"json", "FILE", "write every sample, for programs and for 'croft report'",
     .output = &paths[0]},
    {"csv", "FILE", "write a line for each contender", .output = &paths[1]},
    {"markdown", "FILE", "write the tables as Markdown", .output = &paths[2]},
    {"html", "FILE", "write one offline page with charts; for all four, - is standard output",
     .output = &paths[3]},
    {0},
};

bool outputs_replace_text(void) {
  bool replaced = false;
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
    replaced |= output_is_standard(paths[i]);
  }
  return replaced;
}

bool outputs_write(const Results *results) {
  bool all_written = true;
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
    FILE *file = paths[i] != NULL ? output_open(paths[i]) : NULL;
    if (file != NULL) {
      writers[i](file, results);
    }
    all_written &= paths[i] == NULL || (file != NULL && output_close(file, paths[i]));
  }
  return all_written;
}
