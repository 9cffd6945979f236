/* Passes over the heap beside the program, which arm each written page and then push the marked
   objects on it. The first lets marking begin. Each later one has only to catch up with what the
   program wrote during the last, so little is left for the final pause.

   These are for whoever holds the leader's marker, with or without the heap lock. */
#pragma once

#include "os/base.h"

void preclean_begin(void);
bool preclean_has_ended(void);

/* Takes the pass a short way further. False if it had already ended. arm_end_batch must come
   before what it has pushed is scanned. */
bool preclean_step(void);
