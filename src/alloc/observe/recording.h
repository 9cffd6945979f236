/* The allocator's side of the flight recorder. */
#pragma once

#include "stack/samples.h"

/* For CROFT_OPTIONS=recorder. NULL if it cannot run. */
SampleTable *recording_start(const char *folder);

/* Takes a reading if one is due. Returns how many bytes a thread may allocate before it calls
   again, which is few in a quiet process. */
size_t recording_poll(void);
