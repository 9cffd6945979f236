/* What the command hears from an inspected process. */
#pragma once

#include "preload/protocol.h"

#include "symbols/binary.h"

typedef struct Process {
  pid_t pid;
  char program[PROGRAM_NAME_SIZE * sizeof "\\xNN"]; /* printable */
  const Binary *executable;                         /* or NULL */
} Process;

typedef struct Message {
  Process sender; /* without its executable */
  Topic topic;
  const void *bytes;
  size_t length;
  int descriptor;  /* or -1 */
  uint64_t *reply; /* for a topic that has one; it starts as zero */
} Message;
