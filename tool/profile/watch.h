/* A heap profile of processes that are already running: `croft profile --pid`. */
#pragma once

#include "profile/profile.h"

typedef struct WatchRequest {
  pid_t pid;
  bool is_tree;
  double seconds;    /* negative if not given */
  uint64_t interval; /* zero if not given */
  uint64_t depth, top;
  Measure measure;
} WatchRequest;

/* Fills and finishes the profile, and prints its summary to standard error; or ends the command
 * with a message. MEASURE_AT_END is what was live of the blocks that were sampled. */
void watch_profile(Profile *profile, const WatchRequest *request);
