/* A trace that the user named: opening it, and telling them what was wrong with it. */
#pragma once

#include "trace/trace.h"

#define TRACE_FILE_HELP                                                                            \
  "FILE comes from croft record, mtrace, heaptrack, the malloc lab, logalloc or CSRI malloc, and " \
  "may be compressed with gzip or zstd; - is standard input."

/* "-" is standard input. A file that cannot be opened ends the command. */
FILE *trace_file_open(const char *path);

/* As trace_read, but a bad trace, or one without the process asked for, ends the command. */
Trace trace_file_read(FILE *file, const char *path, const TraceRequest *request);

/* Mentions on standard error whatever was skipped, cut off or guessed. */
void trace_file_warn(const Trace *trace, const char *path);
