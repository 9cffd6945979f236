/* Judging from the probe's notes whether a contender really served a run. */
#pragma once

#include "measure/contender.h"
#include "measure/run_stats.h"

/* Why it did not, or NULL. The caller frees it. */
char *proof_objection(const RunStats *stats, const Contender *contender);

/* The name of the file that served malloc, if that is known and is not the C library. */
const char *proof_foreign_allocator(const RunStats *stats);

bool proof_collector_used(const RunStats *stats);
