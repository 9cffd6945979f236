/* What `croft info` says about a trace. */
#pragma once

#include "trace/trace.h"

/* Bucket n holds the values above 2^(n-1), up to 2^n. Bucket 0 holds 0 and 1. */
enum { BUCKETS = 64 };

typedef struct Histogram {
  uint64_t blocks[BUCKETS];
  double bytes[BUCKETS];
} Histogram;

typedef struct Summary {
  Trace trace;
  Histogram sizes;
  Histogram lifetimes; /* of freed blocks: the allocations made while one lived, its own included */
} Summary;

/* A TraceRequest's `on_event`; the context is a Summary. */
void trace_summary_count(void *context, const Event *event);

/* The buckets from the first that holds anything to the last; `*first` = `*end` if none does. */
void histogram_range(const Histogram *histogram, unsigned *first, unsigned *end);

void trace_summary_write_json(const Summary *summary, FILE *file);
void trace_summary_print(const Summary *summary, FILE *file);
