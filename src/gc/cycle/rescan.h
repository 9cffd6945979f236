/* Where marking starts inside the heap: the remembered set, which is the marked objects that may
   point to unmarked ones, and the objects that are never collected. */
#pragma once

#include "gc/heap/heap.h"
#include "os/probe.h"

/* Which marked objects a pause must scan again. */
typedef enum Rescan {
  RESCAN_NONE,      /* marking has only just begun */
  RESCAN_SURVIVORS, /* a minor collection has begun: those that survived the last sweep */
  RESCAN_MARKED,    /* marking has gone on beside the program */
} Rescan;

/* In a pause: pushes those objects, and marks the uncollectable ones. */
void rescan_push(Rescan rescan);

/* Pushes the marked objects that overlap `part`, which lies in the block. For whoever holds the
   leader's marker. */
void rescan_part(PageRef home, Span part);
