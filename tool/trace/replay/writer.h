/* Turning the events of one process into a script. That takes two readings of the trace. */
#pragma once

#include "trace/trace.h"

#include <glib.h>

/* What must be known beforehand. */
typedef struct StepCounts {
  uint64_t steps;
  GArray *steps_of_thread; /* of uint64_t */
} StepCounts;

StepCounts step_counts_new(void);

/* The first reading's `on_event`; the context is a StepCounts. */
void step_counts_add(void *context, const Event *event);

typedef struct ScriptWriter ScriptWriter;

/* Uses up the counts. Failures, here and below, end the command. */
ScriptWriter *writer_open(FILE *file, StepCounts *counts, uint64_t peak_live_bytes);
/* The second reading's `on_event`; the context is a ScriptWriter. */
void writer_add(void *context, const Event *event);
void writer_close(ScriptWriter *writer);
