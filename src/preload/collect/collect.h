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

/* A client of libgc keeps malloc's blocks in pointer-free objects, where no search finds them. So
   once one is loaded, the collector serves no more blocks and keeps those that it has. The call
   looks again, at the start or in a pause; anyone may read its last answer. */
bool collect_find_libgc_client(void);
extern HIDDEN bool collect_has_libgc_client;

/* Makes all of the process's memory a root, but for the collector's own. */
void collect_watch_mappings(void);

/* The lowest part of `span` that belongs to the collector; empty and at its end if none does. */
Span collect_own_memory_in(Span span);
void collect_guard_own_memory(void);
