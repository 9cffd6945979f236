/* Turning the events of one process into a script. That takes two readings of the trace. */
#pragma once

#include "trace/trace.h"

/* What must be known beforehand. Starts as {0}. */
typedef struct StepCounts {
  uint64_t steps;
  uint64_t *steps_of_thread;
  size_t thread_count;
} StepCounts;

/* The first reading's `on_event`; the context is a StepCounts. */
void step_counts_add(void *context, const Event *event);
void step_counts_free(StepCounts *counts);

typedef struct ScriptWriter ScriptWriter;

/* Uses up the counts. Failures, here and below, end the command. */
ScriptWriter *writer_open(FILE *file, StepCounts *counts, uint64_t peak_live_bytes);
/* The second reading's `on_event`; the context is a ScriptWriter. */
void writer_add(void *context, const Event *event);
void writer_close(ScriptWriter *writer);
