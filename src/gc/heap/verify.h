/* The collector's checks on itself, for the options gc_stress and gc_check. Each failure aborts. */
#pragma once

#include "gc/heap/heap.h"
#include "os/probe.h"

/* In a pause, with every cache empty: the tables and lists agree with each other. */
void verify_heap(void);

/* In a pause, after a minor or concurrent marking has finished: traces the whole marked heap again
   without the help of write tracking. The roots have just been scanned in full. */
void verify_marks(void);

/* A word that was already there before its target existed is no missed write. So while checking is
   on, the places that such words point to are recorded, until the next full collection. An object
   that starts at an excused place is not scanned again either. */
void verify_exempt(Span span);
bool verify_is_exempt(const void *address);
void verify_forget_exemptions(void);

/* For the marker: `source` keeps an object that is not marked. */
void verify_missed(const uintptr_t *source, Cell target);
