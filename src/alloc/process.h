/* The allocator as a whole: stopping it, and its part in the life of the process. */
#pragma once

#include "alloc/arena.h"

/* Takes every lock, in order. The caller can still allocate; other threads wait at their next lock.
 */
void process_lock_all(void);
void process_unlock_all(void);

/* With the heaps' lock held: calls `visit` for each private arena, then for each shared one. */
void process_each_arena(void (*visit)(Arena *arena, void *context), void *context);
