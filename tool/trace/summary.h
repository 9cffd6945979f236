/* What `croft info` says about a trace. */
#pragma once

#include "trace/trace.h"

/* Bucket n holds the values above 2^(n-1), up to 2^n. Bucket 0 holds 0 and 1. */
typedef struct Histogram {
  uint64_t blocks[64];
  double bytes[64];
  uint64_t used; /* a bit for each bucket that holds anything */
} Histogram;

typedef struct TraceSummary {
  Trace trace;
  Histogram sizes;
  Histogram lifetimes; /* of freed blocks: the allocations made while one lived, its own included */
} TraceSummary;

/* A TraceRequest's `on_event`; the context is a TraceSummary. */
void trace_summary_count(void *context, const Event *event);

void trace_summary_print(FILE *file, const TraceSummary *summary);
void trace_summary_write_json(FILE *file, const TraceSummary *summary);
