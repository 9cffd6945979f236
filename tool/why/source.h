/* Finding and loading the record that a file, a folder or a process id stands for. */
#pragma once

#include "why/record.h"

#include <sys/types.h>

/* It lasts as long as the command. */
typedef struct RecordSource {
  Recorded record;
  char *path;
  bool is_running; /* its process still holds the file's lock */
  pid_t pid;       /* as the command knows the process, if it was named by that; or zero */
} RecordSource;

/* Ends the command, with the cause, unless there is a sound record. */
RecordSource record_source_open(const char *operand);
