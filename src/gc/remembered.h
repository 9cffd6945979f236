/* The remembered set: the marked objects that may point to unmarked ones.

   A page that the watch table calls clean has not been written since a pause that scanned, or
   queued, every marked object on it. Any other page counts as written. So failing to arm a page
   costs only time, and all care goes into never wrongly calling one clean.

   Everything here needs the lock, except remembered_report. */
#pragma once

#include "gc/heap.h"
#include "os/probe.h"

/* Starts tracking if it has not been. Returns NULL, or why there is none. */
const char *remembered_open(void);

/* The same answer from what is known so far, without asking the kernel. */
const char *remembered_obstacle(void);

/* Who is tracking writes, for the log. */
const char *remembered_source(void);

/* In a pause, before marking: learns which pages have been written, and how many of them faulted.
   False if tracking is lost, which leaves every page written. */
bool remembered_harvest(size_t *faults);

/* Which marked objects a pause must scan again. */
typedef enum Revisit {
  REVISIT_NONE,      /* marking has only just begun */
  REVISIT_SURVIVORS, /* a minor collection has begun: those that survived the last sweep */
  REVISIT_MARKED,    /* marking has gone on beside the program */
} Revisit;

/* In a pause: pushes those objects, and marks the uncollectable ones. */
void remembered_push(Revisit revisit);

/* In a pause: words on a stack. Where the client reports its own writes, it may yet have to. */
void remembered_note_stack(const uintptr_t *words, size_t count);

/* At the end of a pause. The first is for when marking will go on beside the program; the second
   leaves out the blocks that are about to be freed or filled. */
void remembered_arm_all(void);
void remembered_arm_survivors(void);

/* Spares the faults on pages that are about to be freed. */
void remembered_disarm(char *start, size_t pages);

/* Disarms the whole heap. */
void remembered_rest(void);

/* In the child of a fork. */
void remembered_after_fork(void);

/* The client has written a pointer at or into `address`. */
void remembered_report(const void *address);
