/* Comparing a profile with an earlier one. */
#pragma once

#include "profile/profile.h"

typedef struct BaseProfile {
  const char *name;
  GPtrArray *sites[PROFILED_HEAP_COUNT];
} BaseProfile;

/* Reads a file of pprof's or of folded stacks. A mistake ends the command with a message. */
BaseProfile base_read(const char *path, Measure measure);

/* A finished profile whose sites have their `base` too. Each heap of all processes together is one
 * ProcessProfile in it. Stacks are matched exactly where they can be, and otherwise ever more
 * loosely, so that an edit or a new build does not part them. */
Profile *base_compare(const BaseProfile *base, const Profile *profile, Measure measure);
