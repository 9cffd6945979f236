/* Where the program and its libraries keep their variables: data segments and thread-local
   storage. */
#pragma once

#include "os/array.h"
#include "os/probe.h"

/* A list of what is loaded. All zero bytes make an empty one. */
typedef struct Segments {
  Array data; /* of Span: writable segments, without the parts made read-only after loading */
  Array tls_modules; /* those whose blocks lie outside the static area */
  uint64_t unloads;  /* how many libraries had been unloaded when it was made */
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

/* The same, unless another thread keeps the lock for `patience` nanoseconds: then it returns false.
   Where the C library's lock is unknown, it waits as long as that takes. */
bool segments_try_hold(uint64_t patience, void (*action)(void *context), void *context);

/* Both need the loader's lock. The first fills the list, and is false if there was no memory for
   it; `filter` may be NULL. The second says whether a listed library may have gone since. */
bool segments_list(Segments *segments, SegmentFilter *filter);
bool segments_are_stale(const Segments *segments);

/* Lays out zeroed thread-local storage in `area`, which is page-aligned and has
   segments_static_tls_size() bytes and a page more. Returns its thread pointer. */
char *segments_imitate_tls(char *area);

/* The calling thread's key to its thread-local storage. */
static inline char *segments_thread_pointer(void) {
#if defined(__x86_64__)
  char *pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
#else
  return __builtin_thread_pointer();
#endif
}

/* Visits the thread-local storage of this thread or a stopped one. */
void segments_visit_tls(const Segments *segments, char *thread_pointer, SpanVisitor *visit,
                        void *context);
