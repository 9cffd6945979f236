/* malloc on the collector: what the files of libcroft-collect.so share.

   The collector serves a call only on a registered thread, and only if the call is not its own.
   The C library's allocator serves the rest, and its memory is searched like any other mapping. */
#pragma once

#include "os/probe.h"

/* Whether the calling thread is inside the collector, which calls the C library in its turn. */
extern HIDDEN __thread bool collect_inside;

/* Starts the collector if nothing has yet. False if the program is to keep the C library's malloc.
 */
bool collect_start(void);

/* The kind of malloc's blocks. Written by collect_start. */
extern HIDDEN unsigned collect_kind;

/* For a program that is beyond the collector: from now on it serves no more blocks, and keeps those
   that it has. The first call says why. Anyone may read the flag. */
void collect_stop(const char *reason);
extern HIDDEN bool collect_has_stopped;

/* Stops collecting if a loaded library keeps pointers where no search finds them. It takes the
   loader's lock. */
void collect_examine_libraries(void);

/* A message that names the program, and cannot end it as a write to a closed pipe or a full file
   would. */
void collect_say(const char *state, const char *reason);

/* The lowest part of `span` that belongs to the collector; empty and at its end if none does. */
Span collect_own_memory_in(Span span);
void collect_guard_own_memory(void);

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/* Sets the calling thread's mask as the kernel has it, and returns the one before. */
uint64_t collect_mask_signals(int how, uint64_t signals);
