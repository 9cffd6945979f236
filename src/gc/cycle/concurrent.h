/* Marking beside the program, between the pauses of one collection: who does it, how the program is
   held back to let it keep up, and what becomes of objects that are freed meanwhile. Everything
   here needs the heap lock. */
#pragma once

#include "gc/cycle/cycle.h"

/* In a pause: a collection begins. */
void concurrent_reset(void);

/* In a pause that stopped the world at `stopped`: when its marking must end, or zero for never. */
uint64_t concurrent_deadline(uint64_t stopped);

/* In a pause that has run out of time: prepares to go on. False if writes cannot be tracked. */
bool concurrent_prepare(void);

/* After that pause: starts a helper marking, if there is one. */
void concurrent_resume(void);

/* Before any pause: takes the work back from the helper. */
void concurrent_suspend(void);

/* Does or awaits the marking that allocation has earned, with `bytes` about to be allocated;
   `eager` does a share regardless. Returns whether it is time for the next pause. */
bool concurrent_keep_pace(size_t bytes, bool eager);

/* The client frees an object while marking goes on: its cell is withheld until the sweep. */
void concurrent_free(Cell cell);

/* In a pause, while no marker is at work: undoes any mark that has landed on such a cell. */
void concurrent_repeat_frees(void);
