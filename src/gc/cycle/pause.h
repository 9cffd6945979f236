/* One pause: from the client's start callback, through marking with the world stopped, to the start
   of the sweep. pause_run reads as the whole sequence. */
#pragma once

#include "gc/cycle/cycle.h"

/* Needs the heap lock, once. */
PauseOutcome pause_run(const PauseRequest *request);
