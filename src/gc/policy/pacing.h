/* How fast marking beside the program must go, and when each of its pauses must end. Pure
   functions; sizes are in bytes. */
#pragma once

#include "gc/policy/policy.h"

/* How much marking should have scanned by the time that this much has been allocated. */
size_t pacing_owed(const Policy *policy, size_t allocated);

/* Whether so much has been allocated that marking must finish now, however long the pause. */
bool pacing_is_late(const Policy *policy, size_t allocated);

/* How long a collection's pause with this number, from one, may mark for; or zero for no limit. */
uint64_t pacing_marking_time(uint64_t pause_target, unsigned pause);

/* How much of that time it has, after it has spent this much on finding where to start. */
uint64_t pacing_time_left(uint64_t marking_time, uint64_t spent);

/* A pass over the pages that the program has written; see gc/cycle/preclean.h. */
typedef struct PrecleanPass {
  unsigned number;           /* from zero, since the last pause */
  uint64_t scanning, before; /* nanoseconds of scanning that it, and the one before, led to */
} PrecleanPass;

/* Whether another pass would shorten the pause that follows. If so, `pass` becomes that one. */
bool pacing_next_pass(PrecleanPass *pass, uint64_t pause_target);
