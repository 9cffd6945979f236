/* Adding up an allocator's arenas and thread caches from outside its process. */
#pragma once

#include "top/reading.h"

/* Adds the figures of the PublishedAllocator at `allocator`. Fails if that is no longer there, and
 * ends the command if what it points to makes no sense. */
bool heap_add_figures(const Target *target, uintptr_t allocator, Reading *reading);
