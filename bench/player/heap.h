/* The heap that a script is played on: the process's own, or a classic allocator's. */
#pragma once

#include "trace/replay/script.h"

#include <stddef.h>

/* `classic` is a classic allocator's name, or NULL. */
void heap_open(const char *classic, size_t slot_count);

/* Any thread may do this. A failed allocation ends the process. */
void heap_perform(const ScriptStep *step);

/* How much memory the heap holds now; for a classic one, the most that it has held. */
size_t heap_growth(void);
