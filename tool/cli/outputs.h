/* The options that choose where a comparison's report goes, and in which formats. */
#pragma once

#include "cli/option.h"
#include "measure/results.h"

extern const Option output_options[];

/* Whether one of them goes to standard output, in place of the text tables. */
bool outputs_replace_text(void);

/* Writes as many as it can. False, after a message, if one failed. */
bool outputs_write(const Results *results);
