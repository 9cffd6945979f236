/* Turning the events of one process into a script. That takes two readings of the trace. */
#pragma once

#include "trace/trace.h"

/* What must be known beforehand. Starts as {0}. */
typedef struct Survey {
  uint64_t steps;
  uint64_t *steps_of_thread;
  size_t thread_count;
} Survey;

/* The first reading's `on_event`; the context is a Survey. */
void survey_count(void *context, const Event *event);
void survey_free(Survey *survey);

typedef struct Writer Writer;

/* Uses up the survey's counts. Failures, here and below, end the command. */
Writer *writer_open(FILE *file, Survey *survey, uint64_t peak_live_bytes);
/* The second reading's `on_event`; the context is a Writer. */
void writer_add(void *context, const Event *event);
void writer_close(Writer *writer);
