/* The options that choose where a report goes, and in which formats. */
#pragma once

#include "measure/results.h"

#include <getopt.h>

/* These are also the values that getopt returns for the options. */
typedef enum ReportFormat {
  FORMAT_JSON = 0x1000,
  FORMAT_CSV,
  FORMAT_MARKDOWN,
  FORMAT_HTML,
  FORMAT_END,
} ReportFormat;

// clang-format off
#define OUTPUT_OPTIONS                                    \
  {"json", required_argument, NULL, FORMAT_JSON},         \
  {"csv", required_argument, NULL, FORMAT_CSV},           \
  {"markdown", required_argument, NULL, FORMAT_MARKDOWN}, \
  {"html", required_argument, NULL, FORMAT_HTML}
// clang-format on

extern const char outputs_help[];

typedef struct Outputs {
  const char *paths[FORMAT_END - FORMAT_JSON];
} Outputs;

/* False if `option` is not one of OUTPUT_OPTIONS. An unwritable path ends the command. */
bool outputs_option(Outputs *outputs, int option, const char *value);

/* Ends the command if a report would overwrite the file at `path`. */
void outputs_protect(const Outputs *outputs, const char *path);

/* Whether one of them goes to standard output, in place of the text tables. */
bool outputs_replace_text(const Outputs *outputs);

/* Writes as many as it can. False, after a message, if one failed. */
bool outputs_write(const Outputs *outputs, const Results *results);
