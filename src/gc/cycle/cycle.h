/* The state of the collection under way, and of the policy between collections.

   Every pause is alike: it scans all roots, and the marked objects that may have been written, and
   then marks. If it finishes, it deals with weak links and finalizers, and a sweep follows. If it
   runs out of time, marking goes on beside the program until it is worth trying another pause. A
   minor collection is one that starts from the marks of the last.

   Everything here needs the heap lock. api/collect.h is the way in from outside. */
#pragma once

#include "gc/heap/heap.h"
#include "gc/policy/plan.h"
#include "os/stack.h"

typedef struct PauseRequest {
  Reason reason;
  size_t bytes;      /* the large allocation that is waiting, if any */
  GC_stop_func stop; /* or NULL */
  StackMark mark;    /* the caller's */
  Span stack;        /* the caller's, if it is not registered */
} PauseRequest;

typedef enum PauseOutcome {
  PAUSE_FINISHED,   /* marking, so that a sweep has begun */
  PAUSE_UNFINISHED, /* marking goes on beside the program */
  PAUSE_GIVEN_UP,   /* at the client's word, or for want of memory */
  PAUSE_LOCKED_OUT, /* by a thread that has the loader's lock, and may be waiting for this one */
} PauseOutcome;

/* How long a pause waits for that lock: longer than its holder is likely to be preempted. */
#define LOADER_PATIENCE_NS (16 * NS_PER_MS)

typedef struct Cycle {
  Policy policy;
  bool distrusted;    /* the marks cannot be built on */
  bool abandoned;     /* they are those of a marking that was dropped, and have yet to be cleared */
  size_t allocations; /* since the last pause, for gc_stress */
  size_t old_entries; /* links and finalizers that the last collection left */
  /* The collection under way. */
  Plan plan;
  CycleReport report;
  bool pausing; /* from before a pause's first hook until after its last */
  unsigned pauses;
  uint64_t began;
  size_t scanned_before;   /* parallel_scanned, when it began */
  size_t allocated_before; /* heap.allocated, likewise */
} Cycle;

extern HIDDEN Cycle cycle;

/* What the client has asked of the policy. */
Tuning cycle_tuning(void);

/* NULL if minor collections are allowed, or else why they are not. */
const char *cycle_minors_obstacle(void);

/* Bytes since the last collection, less most of what the client has freed. */
size_t cycle_net_allocated(void);

/* Bytes that this collection has scanned so far. */
size_t cycle_traced(void);

/* The client has changed marks, so they no longer say what is old. */
static inline void cycle_distrust_marks(void) {
  cycle.distrusted = true;
}
