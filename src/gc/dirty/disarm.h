/* Disarming pages, which spares the program their faults. They count as written from then on. */
#pragma once

#include "gc/dirty/written.h"

void disarm_all(void);

/* The same in short steps, of which the second takes one. It returns false if there are no more. */
void disarm_begin(void);
bool disarm_step(void);

/* In the child of a fork. */
void disarm_after_fork(void);
