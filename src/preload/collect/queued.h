/* Which signals the program has had queued with a value. The kernel shows that a signal is pending,
   but not its value, which may be the only pointer to a block. */
#pragma once

#include "os/base.h"

/* Before such a signal can be pending. Any other number is ignored. */
void queued_note(long signal);

/* A SIGNAL_BIT for each. */
uint64_t queued_signals(void);
