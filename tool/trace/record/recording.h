/* The command's side of a recording: offering rings, and draining those that are taken. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Recording Recording;

typedef struct RecordingTotals {
  uint64_t calls;
  unsigned processes;     /* that made any */
  unsigned unrecorded;    /* that could not be given a ring */
  unsigned still_running; /* when the recording was closed */
  bool was_joined;        /* by any process at all */
  int error;              /* the errno of a write that failed, or 0 */
} RecordingTotals;

/* Adds to `environment` what makes a program join, and starts a thread that drains the rings into
 * a trace at `path`. A failure ends the command. */
Recording *recording_open(GStrv *environment, const char *path);

/* Drains what is left. Processes that are still running carry on unrecorded. */
RecordingTotals recording_close(Recording *recording);
