/* The allocator's side of the flight recorder. */
#pragma once

#include "stack/samples.h"

/* For CROFT_OPTIONS=recorder. NULL if it cannot run. */
SampleTable *recording_start(const char *folder);

/* Takes a reading if one is due. It is called whenever a thread's countdown ends, which is after
   few bytes in a quiet process. */
void recording_poll(void);
