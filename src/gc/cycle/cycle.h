/* One collection, from its first pause to the end of its sweep.

   Every pause is alike: it scans all roots, and the marked objects that may have been written, and
   then marks. If it finishes, it deals with weak links and finalizers, and a sweep follows. If it
   runs out of time, marking goes on beside the program until it is worth trying another pause. A
   minor collection is one that starts from the marks of the last.

   Everything here needs the lock. gc/collect.h is the way in from outside. */
#pragma once

#include "gc/heap/heap.h"
#include "os/stack.h"

typedef enum Reason {
  REASON_DUE,       /* the policy's choice of collection, or the next pause of one under way */
  REASON_BEGIN,     /* the client wants a full collection started */
  REASON_REQUESTED, /* the client wants a full collection, now */
  REASON_UNMAP,     /* and all idle memory given back */
  REASON_EXHAUSTED, /* an allocation has failed */
} Reason;

typedef struct PauseRequest {
  Reason reason;
  size_t bytes;      /* the large allocation that is waiting, if any */
  GC_stop_func stop; /* or NULL */
  StackMark mark;    /* the caller's */
  Span stack;        /* the caller's, if it is not registered */
} PauseRequest;

void cycle_start(void);

/* Does the share of marking or sweeping that allocation has earned, with `bytes` about to be
   allocated; then says whether it is time for a pause. `eager` does a share regardless. */
bool cycle_advance(size_t bytes, bool eager);

/* Counts one allocation toward gc_stress. */
void cycle_count_allocation(void);

/* How many helpers the next pause could use. Needs no lock. */
unsigned cycle_helpers_wanted(Reason reason);

/* Inside gate_pass. False if the collection was given up. */
bool cycle_pause(const PauseRequest *request);

/* The client has changed marks, so they no longer say what is old. */
void cycle_distrust_marks(void);

/* The client frees an object while marking goes on: its cell is withheld until the sweep. */
void cycle_free_later(Cell cell);

/* After the client has freed a large object: gives memory back if too much is idle. */
void cycle_trim(void);

/* In the child of a fork: forgets the other threads. */
void cycle_after_fork(void);

/* The same after _Fork or clone, which run no handlers. It must come before a pause, and before a
   helper starts or a thread registers, which it would forget as well. Needs no lock. */
void cycle_notice_fork(void);
