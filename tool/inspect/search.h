/* Finding the blocks that nothing in a process points to. */
#pragma once

#include "preload/protocol.h"

#include <sys/types.h>

/* Lost blocks that were allocated in one place, and lost in one way. */
typedef struct Loss {
  StackId stack;
  bool direct;   /* no other lost block points to them, or they stand for a cycle */
  StackId cause; /* the stack of the directly lost block that they hang from */
  uint64_t blocks, bytes;
} Loss;

typedef struct Findings {
  Loss *losses;
  size_t loss_count;
  uint64_t reachable_blocks, reachable_bytes;
  StackLog *log; /* a copy, if anything is lost */
  size_t log_size;
} Findings;

/* Returns zero, or an errno: ESRCH if the process that made the request is no more. */
int search_process(pid_t pid, const LeakRequest *request, Findings *findings);

void findings_free(Findings *findings);
