/* Where the program and its libraries keep their variables: data segments and thread-local
   storage. */
#pragma once

#include "os/array.h"
#include "os/probe.h"

/* A list of what is loaded. All zero bytes make an empty one. */
typedef struct Segments {
  Array data; /* of Span: writable segments, without the parts made read-only after loading */
  Array tls_modules; /* those whose blocks lie outside the static area */
} Segments;

/* Says whether a data segment of the file `name` is wanted. */
typedef int SegmentFilter(const char *name, void *start, size_t size);

/* Learns how the C library lays out thread-local storage and the loader's lock, unless it has when
   this library was loaded. Call it with no lock held. */
void segments_start(void);

/* What thread-local storage takes out of each new thread's stack, or zero if that is unknown. */
size_t segments_static_tls_size(void);

/* Whether the calling thread holds the loader's lock, as in a callback of dl_iterate_phdr. False if
   that is unknown. */
bool segments_are_held(void);

/* Calls `action` with the loader's lock held, so that no library can be unloaded. */
void segments_hold(void (*action)(void *context), void *context);

/* Fills the list, inside segments_hold and before stopping any thread. `filter` may be NULL.
   False if there was no memory for it. */
bool segments_list(Segments *segments, SegmentFilter *filter);

/* The calling thread's key to its thread-local storage. */
char *segments_thread_pointer(void);

/* Visits the thread-local storage of this thread or a stopped one. */
void segments_visit_tls(const Segments *segments, char *thread_pointer, SpanVisitor *visit,
                        void *context);
