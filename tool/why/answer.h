/* The findings in words, and for scripts. */
#pragma once

#include "why/findings.h"

/* The caller frees the array, which owns its strings. */
GPtrArray *answer_sentences(const Findings *findings);

/* The sentences, and then the guard's stacks or else `top` sites of each list. */
void answer_print(FILE *out, const Findings *findings, const GPtrArray *sentences, size_t top);

/* The members that `croft why` has beside a profile's. docs/why.md lists them. */
json_t *answer_to_json(const Findings *findings, const GPtrArray *sentences);
