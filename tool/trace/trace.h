/* Reading a trace of any format, as a series of events that are consistent with each other. */
#pragma once

#include "trace/call.h"

#include <stddef.h>
#include <stdio.h>

typedef enum EventKind {
  EVENT_MALLOC = CALL_MALLOC,
  EVENT_CALLOC = CALL_CALLOC,
  EVENT_ALIGNED = CALL_ALIGNED,
  EVENT_REALLOC = CALL_REALLOC,
  EVENT_FREE = CALL_FREE,
  EVENT_MISSED_FREE, /* the block's address was allocated again, so it must have been freed */
  EVENT_ABANDON,     /* the block was live when its process, or the trace, ended */
} EventKind;

/* A block keeps its slot until it is freed, even through realloc; then the slot is used again. */
typedef struct Event {
  EventKind kind;
  uint8_t alignment_log;
  uint32_t thread; /* from 0, in the order of their first calls; not set for EVENT_ABANDON */
  uint32_t slot;
  uint64_t size;     /* after the event */
  uint64_t old_size; /* before it */
  uint64_t age;      /* of a block that ends here: the allocations made since its own */
} Event;

typedef struct TraceProcess {
  uint32_t number; /* from 1; unlike the pid, it changes with exec */
  uint64_t pid;
  char name[TRACE_MAX_NAME + 1]; /* printable ASCII; empty if the format does not say */
  uint32_t threads;
  uint64_t allocations, peak_live_bytes;
} TraceProcess;

/* A realloc counts as an allocation and as a free too. */
typedef struct TraceTotals {
  uint64_t allocations, frees, reallocations, allocated_bytes;
  uint64_t peak_live_bytes, peak_live_blocks;
  uint64_t never_freed_bytes, never_freed_blocks;
  uint64_t cross_thread_frees, failed_allocations, unknown_frees, missed_frees;
  uint32_t threads;
} TraceTotals;

/* What reading found out. */
typedef struct Trace {
  const char *format; /* "croft", "mtrace", "heaptrack" and so on */
  const char *caveat; /* what the format cannot tell, or NULL */
  TraceTotals totals;
  TraceProcess *processes; /* in the order of their first calls; exec starts another */
  size_t process_count;
  uint64_t skipped_lines, first_skipped_line;
  bool cut_off;
  char error[256];
} Trace;

typedef struct TraceRequest {
  /* Calls of other processes than these are ignored. */
  uint64_t pid;                                        /* 0 for any */
  uint32_t number;                                     /* 0 for any */
  void (*on_event)(void *context, const Event *event); /* may be NULL */
  void *context;
} TraceRequest;

/* Reads to the end in memory that grows only with the blocks live at once. On failure,
 * `trace->error` says what is wrong and where. Either way, the caller frees `trace->processes`. */
bool trace_read(FILE *file, const TraceRequest *request, Trace *trace);

/* The same, but a bad trace, or one without the process asked for, ends the command. */
Trace trace_must_read(FILE *file, const char *path, const TraceRequest *request);

/* Mentions on standard error whatever was skipped, cut off or guessed. */
void trace_warn(const Trace *trace, const char *path);

#define TRACE_FILE_HELP                                                                            \
  "FILE comes from croft record, mtrace, heaptrack, the malloc lab, logalloc or CSRI malloc, and " \
  "may be compressed with gzip or zstd; - is standard input."
