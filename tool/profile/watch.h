/* A heap profile of a process that is already running: `croft profile --pid`. */
#pragma once

#include "process/target.h"
#include "profile/profile.h"

typedef struct WatchRequest {
  pid_t pid;       /* from target_parse */
  double seconds;  /* negative if not given */
  size_t interval; /* zero if not given */
  size_t depth, top;
} WatchRequest;

/* Fills and finishes the profile, and prints its summary to standard error; or ends the command
 * with a message. MEASURE_AT_END is what was live of the blocks that were sampled. */
void watch_profile(Profile *profile, const WatchRequest *request);
