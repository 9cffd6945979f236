/* Keeps collections and forks apart. A child inherits the loader's lock as it is, so it could
   never collect if another thread had been holding that for a collection. */
#pragma once

#include "os/base.h"

/* Calls `action` with the loader's lock held. The caller does not hold the collector's. */
void gate_pass(void (*action)(void *context), void *context);

/* Before and after a fork, or anything else that needs the gate empty. */
void gate_shut(void);
void gate_open(bool in_child);
