/* What the command hears from an inspected process. */
#pragma once

#include "preload/protocol.h"

#include <sys/types.h>

typedef struct Process {
  pid_t pid;
  char program[PROGRAM_NAME_SIZE * sizeof "\\xNN"]; /* printable */
  const char *executable;                           /* its path, or NULL */
} Process;

typedef struct Message {
  Process sender; /* without its executable */
  Topic topic;
  const void *bytes;
  size_t length;
  int descriptor; /* or -1 */
} Message;
