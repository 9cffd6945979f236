/* Whether the process has pages pinned, as for io_uring's fixed buffers or RDMA. The kernel and
   devices write to those without a fault, so no write tracking sees it. Safe while other threads
   are stopped. */
#pragma once

#include "os/base.h"

typedef enum Pins { PINS_NONE, PINS_SOME, PINS_UNKNOWN } Pins;

/* The descriptors among which io_uring's have been found. All zero bytes make none. */
typedef struct RingDescriptors {
  int first, end;
} RingDescriptors;

/* Takes some microseconds. With `search` it looks for new rings, which takes a system call for each
   descriptor that the process has room for. */
Pins pins_find(RingDescriptors *rings, bool search);
