/* Passes the page heaps' free pages down to the page layer, where they can merge, serve another
   arena, or go back to the system. Call these with no lock held, unless noted. */
#pragma once

#include "alloc/arena/arena.h"

/* What a page heap grows by, which keeps the page layer's lock out of sight. */
enum { STEP_LEAST = 128 << 10 };
size_t spill_step(const SharedArena *shared);

/* Spills a few runs of at least `least` bytes in whole `unit`s, and stops at `bytes`. The arena is
   locked on entry, and is left unlocked. Returns how many bytes went. */
size_t spill_and_unlock(SharedArena *shared, size_t bytes, size_t least, size_t unit);

/* The page layer's `recall`. */
PagesRecall spill_from_all;

/* Makes the page layer's count of the page heaps' free pages exact, but for arenas that are busy.
 */
void spill_report_all(void);

/* The arena, which is locked, has no free extent of this size. */
void spill_note_lack(SharedArena *shared, size_t size);
