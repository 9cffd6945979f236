/* Decides which parts of a heap get transparent huge pages.

   They are earned: a heap gets them once it has outgrown its first few MiB, and keeps getting them
   while the program touches most of what it is given. Only base pages can show that, so now and
   then one stretch is left on them as a trial.

   Where huge pages are asked for, the kernel fills in partly resident ones in the background. So
   they are asked for only in wholly free chunks, and the request is withdrawn when part of one is
   purged. */
#pragma once

#include "pages/run_set.h"
#include "pages/space.h"

typedef struct HugePolicy {
  bool on;         /* whether the heap has earned them */
  Run window;      /* where they were last asked for, if that still stands */
  size_t credit;   /* fresh pages since the last decision: all while off, large runs while on */
  size_t proven;   /* the sum of the credits that have led to trials */
  size_t trial;    /* while on, the first page of a trial that awaits its verdict, or zero */
  size_t frontier; /* the highest that a run has ended since the heap last shrank */
  size_t doubted;  /* after a failed trial: only pages from here up can vouch for the program */
  size_t last_end; /* where the previous fresh run ended */
} HugePolicy;

/* `run` has just been mapped. */
void huge_mapped(const HugePolicy *policy, const Space *space, Run run);

/* `run` is about to be handed out, with `fresh` pages that are not resident. `free` holds the
   pages that nobody uses. */
void huge_taking(HugePolicy *policy, const Space *space, const RunSet *free, Run run, size_t fresh);

/* Parts of huge pages have been purged, from `page` up. */
void huge_split(HugePolicy *policy, const Space *space, size_t page);

/* That was because the heap is shrinking, so it must earn them again. */
void huge_shrinking(HugePolicy *policy, const Space *space, size_t page);
