/* The collector's checks on itself, for the options gc_stress and gc_check. Each failure aborts. */
#pragma once

#include "gc/heap/heap.h"
#include "os/probe.h"

/* In a pause, with every cache empty: the tables and lists agree with each other. */
void verify_heap(void);

/* A word that was already there before its target existed is no missed write. So while checking is
   on, the places that such words point to are recorded, until the next full collection. An object
   that starts at an exempt place is not scanned again either. */
void verify_exempt(Span span);
bool verify_is_exempt(const void *address);
void verify_forget_exemptions(void);

/* For the marker: `source` keeps an object that is not marked. */
void verify_missed(const uintptr_t *source, Cell target);
