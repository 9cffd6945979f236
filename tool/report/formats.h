/* The ways to write results. Names and command lines are text in each, never markup. */
#pragma once

#include "measure/results.h"

#include <stdio.h>

/* For a terminal or a pipe. One table at a time, so that each can appear as it is finished.
 * `previous` is the one that was written before it, or NULL. */
void write_text_table(FILE *out, const ResultTable *table, const ResultTable *previous);

/* After the tables: their winners and their means, if there are enough of them. */
void write_text_overview(FILE *out, const Results *results);

void write_json(FILE *out, const Results *results);
void write_csv(FILE *out, const Results *results);
void write_markdown(FILE *out, const Results *results);
void write_html(FILE *out, const Results *results);

/* The JSON's `version`. It changes only if older releases would misread a newer file. */
enum { JSON_FORMAT_VERSION = 1 };

/* "-" is standard input. A file that cannot be used ends the command with a message. */
Results read_json(const char *path);
