/* One pause: from the client's start callback, through marking with the world stopped, to the start
   of the sweep. */
#pragma once

#include "gc/cycle/cycle.h"

/* Inside locks_hold_all. False if the collection was given up. */
bool pause_run(const PauseRequest *request);
