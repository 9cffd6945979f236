/* Whether the process has pages pinned, as for io_uring's fixed buffers or RDMA. The kernel and
   devices write to those without a fault, so no write tracking sees it. Safe while other threads
   are stopped. */
#pragma once

#include "os/descriptor.h"

#include <sys/types.h>

typedef enum Pins { PINS_NONE, PINS_SOME, PINS_UNKNOWN } Pins;

/* All zero bytes make a new one. */
typedef struct PinSearch {
  int first, end;        /* the descriptors among which io_uring's have been found */
  KeptDescriptor status; /* of `process` */
  pid_t process;
} PinSearch;

/* For one of the program's threads, before another searches beside it. That one then need not open
   a file, and take a number that the program counts on. */
void pins_prepare(PinSearch *state);

/* Takes some microseconds. With `search` it looks for new rings, which takes a system call for each
   descriptor that the process has room for. */
Pins pins_find(PinSearch *state, bool search);
