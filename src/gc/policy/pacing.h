/* How fast marking beside the program must go, and when each of its pauses must end. Pure
   functions; sizes are in bytes. */
#pragma once

#include "gc/policy/policy.h"

/* How much marking should have scanned by the time that this much has been allocated. A helper
   thread gets a head start, since it is usually ahead. */
size_t pacing_owed(const Policy *policy, size_t allocated, bool helped);

/* Whether so much has been allocated that marking must finish now, however long the pause. */
bool pacing_is_late(const Policy *policy, size_t allocated);

/* How long a collection's pause with this number, from one, may mark for; or zero for no limit. */
uint64_t pacing_marking_time(uint64_t pause_target, unsigned pause);
