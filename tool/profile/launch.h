/* Profiling a program from its start to its end. */
#pragma once

#include "profile/profile.h"
#include "session/session.h"

/* Over all the processes. They are exact if PROFILE_EXACT was asked for. */
typedef struct HeapCounts {
  uint64_t highest_peak; /* of any one heap, in bytes */
  uint64_t calls;
} HeapCounts;

/* The caller sets the session's depth, and its parameter as preload/profile/request.h says. Fills
 * and finishes the profile, and returns the program's wait status. */
int profile_launch(Profile *profile, HeapCounts *counts, Session *session, char **argv);
