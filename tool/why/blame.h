/* Ranking the sites, and choosing the line to name. */
#pragma once

#include "why/findings.h"

/* Sets the findings' lists of sites and their line, from a SiteTrend for every site. */
void blame_sites(Findings *findings, const GPtrArray *trends);

/* A frame of the program's own, counted from the innermost, as in "load (cache.c:12)". It is
 * interned, or NULL if the stack is not so deep. */
const char *stack_own_line(const Stack *stack, size_t index);
