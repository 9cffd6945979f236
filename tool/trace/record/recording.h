/* The command's side of a recording: offering rings, and draining those that are taken. */
#pragma once

#include "trace/encoder.h"

#include <glib.h>

typedef struct Recording Recording;

typedef struct RecordingTotals {
  uint64_t calls;
  unsigned processes;     /* that made any */
  unsigned unrecorded;    /* that could not be given a ring */
  unsigned still_running; /* when the recording was closed */
  bool was_joined;        /* by any process at all */
} RecordingTotals;

/* Adds to `environment` what makes a program join. A failure ends the command. */
Recording *recording_open(GStrv *environment);

/* Sleeps until there is work or a moment has passed, and drains every ring. */
void recording_serve(Recording *recording, Encoder *encoder);

/* Cuts that sleep short. */
void recording_wake(Recording *recording);

/* Lets the processes carry on unrecorded. */
void recording_stop(Recording *recording);

/* Drains what is left. Processes that are still running carry on unrecorded. */
RecordingTotals recording_close(Recording *recording, Encoder *encoder);
