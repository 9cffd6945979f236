/* Pointers that the program has lent to the kernel, and that the kernel does not show: the values
   of timers and message queues, and requests for asynchronous I/O. */
#pragma once

#include "os/base.h"

/* Whether the requests of this ring pass through here. */
bool lent_knows_aio_ring(const void *ring);

/* To be told of each call of syscall(), before it and after it. */
void lent_before_call(long number, const long *arguments);
void lent_after_call(long number, const long *arguments, long result);
