/* The allocator's side of being watched: it obeys the requests of remote.h. */
#pragma once

#include "alloc/observe/remote.h"
#include "alloc/thread/local.h"
#include "stack/samples.h"

typedef struct Watch {
  bool is_counting;  /* the lock in watch.c; anyone may read it */
  bool is_sampling;  /* the same */
  bool is_on;        /* the same: either of those, or the option guard */
  bool is_recording; /* set at the start */
  uint32_t epoch;    /* anyone, atomically: a new one makes each thread start its sampler afresh */
  /* Both are set once, inside the gate. */
  struct croft_heap *heap; /* holds the sampled blocks that a thread cache could take */
  SampleTable *samples;
} Watch;

extern HIDDEN Watch watch;
extern HIDDEN PublishedAllocator alloc_published;

/* For the options that watch a process all the time. `recorded` is the recorder's table, or NULL.
 */
void watch_from_start(bool is_sampling, bool is_guarding, SampleTable *recorded);

/* Makes each thread count afresh. */
void watch_restart(void);

/* Publishes the table of samples, or that there is no memory for one. */
void watch_use_table(SampleTable *table);

/* Acts on a new request, and ends whatever has outlived its lease. */
void watch_attend(void);

/* Counts one allocation that found the fast path closed, and opens that when it is time. */
void watch_note_diversion(void);

/* Counts a sample, and keeps them to a steady rate. */
void watch_note_sample(void);
