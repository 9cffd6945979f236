/* What allocation owes the collector: a share of the marking or sweeping under way, or a pause. */
#pragma once

#include "gc/cycle/cycle.h"

/* Does the share that allocation has earned, with `bytes` about to be allocated; then says whether
   it is time for a pause. `eager` does a share regardless. Needs the heap lock, once. */
bool trigger_advance(size_t bytes, bool eager);

/* Whether the heap would then outgrow its control group. Needs the heap lock. */
bool trigger_is_pressed(size_t bytes);

/* After a finalizer has been registered: if that has made a collection due, sees to it that the
   caller's next allocation finds out. Needs no lock. */
void trigger_note_finalizer(void);

/* How many helpers the next pause could use. Needs no lock. */
unsigned trigger_helpers_wanted(Reason reason);
