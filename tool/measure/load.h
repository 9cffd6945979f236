/* Busy processes in the background. They die with the command, however it ends. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

typedef struct Load {
  pid_t *processes;
  size_t count;
} Load;

Load load_start(unsigned count);
void load_stop(Load *load);
