/* Finding the blocks that nothing in a process points to. */
#pragma once

#include "support/words.h"
#include "symbols/stacks.h"

#include <sys/types.h>

typedef struct Tally {
  uint64_t blocks, bytes;
} Tally;

/* Lost blocks that were allocated in one place, and lost in one way. */
typedef struct LeakGroup {
  StackId stack;
  bool direct; /* no other lost block points to them, or they stand for a cycle */
  Tally tally;
} LeakGroup;

typedef struct Findings {
  LeakGroup *losses;
  size_t loss_count;
  Tally reachable, suppressed;
  StackLogReader log; /* of a copy */
} Findings;

/* A suppression of a lost block also covers all that it leads to. Returns zero, or an errno: ESRCH
 * if the process that made the request is no more. */
int search_process(pid_t pid, const LeakRequest *request, const Words *suppressions,
                   Findings *findings);

void findings_free(Findings *findings);
