/* Profiling a program from its start to its end. */
#pragma once

#include "profile/profile.h"
#include "session/session.h"

/* The caller sets the session's depth, and the interval as its parameter. Fills and finishes the
 * profile, and returns the program's wait status. */
int profile_launch(Profile *profile, Session *session, char **argv);
