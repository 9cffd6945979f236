/* The remembered set: the marked objects that may point to unmarked ones.

   A page that the watch table calls clean has not been written since a moment when every marked
   object on it had just been scanned, or was waiting to be. Any other page counts as written. So
   failing to arm a page costs only time, and all care goes into never wrongly calling one clean.

   Everything here needs the lock, unless it says otherwise. */
#pragma once

#include "gc/heap/heap.h"
#include "os/tracking.h"

/* Starts tracking if it has not been. Returns NULL, or why there is none. */
const char *remembered_open(void);

/* The same answer from what is known so far, without asking the kernel. */
const char *remembered_obstacle(void);

/* Between collections: forgets an obstacle that may have passed. */
void remembered_retry(void);

/* Who is tracking writes, or would be. */
TrackingSource remembered_source(void);

/* Whether writes are being tracked. If that has been lost, every page now counts as written. */
bool remembered_is_intact(void);

/* In a pause, after the client's hooks and before tracing: learns which pages have been written,
   and returns how many of them faulted. */
size_t remembered_harvest(void);

/* Which marked objects a pause must scan again. */
typedef enum Rescan {
  RESCAN_NONE,      /* marking has only just begun */
  RESCAN_SURVIVORS, /* a minor collection has begun: those that survived the last sweep */
  RESCAN_MARKED,    /* marking has gone on beside the program */
} Rescan;

/* In a pause: pushes those objects, and marks the uncollectable ones. */
void remembered_push(Rescan rescan);

/* In a pause: words on a stack. Where the client reports its own writes, it may yet have to. */
void remembered_note_stack(const uintptr_t *words, size_t count);

/* At the end of a pause that has finished marking: arms the blocks that are not about to be freed
   or filled, until the deadline if that is not zero. */
void remembered_arm_survivors(uint64_t deadline);

/* At the end of a pause that has not: prepares for marking beside the program. Returns whether that
   must arm pages itself, since the system calls would take too long in a pause. */
bool remembered_go_concurrent(void);

/* The next six are for gc/cycle/preclean.h, and need no lock. */

void remembered_begin_pass(void);

/* Ask before each batch of remembered_rearm. */
bool remembered_can_rearm(void);

/* Learns which of these pages of a range have been written, and makes them fit for arming. Returns
   `end`, or the end of the range if that comes first. */
size_t remembered_look(size_t range, size_t first, size_t end);

/* Objects that lead to the client's code or memory are scanned in every pause instead. */
static inline bool remembered_watches(const Block *block) {
  return kinds.all[block->kind].scanned && !kinds.all[block->kind].procedural;
}

/* As tracking_rearm. If it returns false, the pages need not be scanned until the next pause. */
bool remembered_rearm(Span span, uint8_t *before);

/* Pushes the marked objects that overlap `part`, which lies in the block. */
void remembered_push_part(PageRef home, Span part);

/* Spares the faults on pages that are about to be freed. */
void remembered_disarm(char *start, size_t pages);

/* Disarms the whole heap, so that every page counts as written. */
void remembered_rest(void);

/* The same in short steps, of which the second takes one. It returns false if there are no more. */
void remembered_begin_rest(void);
bool remembered_rest_a_little(void);

/* In the child of a fork. */
void remembered_after_fork(void);

/* The client has written a pointer at or into `address`. Needs no lock. */
void remembered_report(const void *address);
