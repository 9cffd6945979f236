/* Finding the blocks that nothing in a process points to, whichever heap they are in. */
#pragma once

#include "leaks/leak_report.h"
#include "leaks/suppressions.h"
#include "process/heap_graph.h"

typedef enum CellUse {
  USE_NONE,      /* free, so that what it holds keeps nothing */
  USE_INHERITED, /* by a block that came through a fork, for which the parent answers */
  USE_OWN,
  USE_IGNORED, /* by a block that the program has said is no leak */
} CellUse;

typedef struct LiveBlock {
  uint64_t size;
  StackId stack; /* zero if unknown */
  Routine routine;
} LiveBlock;

/* Starts as zero, but for the members that its kind of heap sets. */
typedef struct SearchedHeap SearchedHeap;
struct SearchedHeap {
  /* With the process stopped: adds CellRows to `rows`, and the heap's own memory to `excluded`.
   * Returns zero or an errno. */
  int (*read)(SearchedHeap *heap, const Tracee *tracee, GArray *rows, GArray *excluded);
  /* These two are called after the process has been let go. */
  CellUse (*use_of)(const SearchedHeap *heap, const CellRow *row, uint32_t index);
  LiveBlock (*block_in)(const SearchedHeap *heap, const CellRow *row, uint32_t index);
  BusyFinder *find_busy; /* or NULL; its context is this */
  /* Not zero for a copy of Croft's allocator: how many frames to keep after its own. Few of its
   * blocks have a stack, so leaks are grouped by size; and they are added to the report's. */
  size_t sampled_depth;

  HeapGraph graph; /* `read` may set what a caller may */
  uintptr_t log;   /* `read` sets it to the address of the StackLog, if there is one */
};

/* Replaces the report's findings. A suppression of a lost block also covers all that it leads to.
 * Returns zero or an errno; `waiting` is as tracee_hold takes it. */
int search_heap(SearchedHeap *heap, const Thread *waiting, Suppressions *suppressions,
                LeakReport *report);

/* The same for the heap of preload/heap.h. The error is ESRCH if the process that made the request
 * is no more. A mistake in the program's own suppressions goes to `spots`. */
int inspected_heap_search(const LeakRequest *request, const Suppressions *suppressions,
                          LeakReport *report, BlindSpots *spots);
