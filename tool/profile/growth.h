/* The summary of running processes' live blocks: what holds most, and what grew. */
#pragma once

#include "process/reading.h"
#include "profile/profile.h"

typedef enum Moment { AT_START, AT_MIDDLE, AT_END, MOMENT_COUNT } Moment;

/* One allocator in a running process. */
typedef struct RemoteHeap {
  struct TreeMember *member;
  uintptr_t allocator;
  RemoteReply reply;          /* as it was last read */
  ProcessProfile *heap;       /* whose log is the latest copy */
  GBytes *logs[MOMENT_COUNT]; /* each may be NULL; that of the end is the latest */
  Reading first, latest;      /* of its whole process, if it is the first allocator there */
  bool is_senseless;          /* no such reading has made sense so far */
} RemoteHeap;

typedef struct GrowthSummary {
  const GPtrArray *remotes; /* whose equal stacks are taken together */
  const char *label;
  size_t top;
  uint64_t interval;
  double seconds;      /* zero for the sites that hold most, in place of those that grew most */
  double late_seconds; /* since the middle; zero if too few to tell what is still growing */
} GrowthSummary;

void growth_print(FILE *out, const GrowthSummary *summary);
