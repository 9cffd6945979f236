/* Which pages have been written: learning it, and asking. */
#pragma once

#include "gc/dirty/source.h"

/* Written, and not to be armed at the end of this pause. */
enum { WATCH_HELD = WATCH_CLEAN + 1 };

/* In a pause, after the client's hooks and before tracing: brings the watch table up to date, and
   returns how many pages have faulted. */
size_t dirty_harvest(void);

/* In a pause: words on a stack. Where the client reports its own writes, it may yet have to. */
void dirty_note_stack(const uintptr_t *words, size_t count);

/* The rest need no lock. */

/* The client has written a pointer at or into `address`. */
void dirty_report(const void *address);

size_t dirty_count_clean(const uint8_t *watch, size_t pages);
bool dirty_is_written(PageRef home);
