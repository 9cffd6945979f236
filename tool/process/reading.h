/* One look at a process's memory. Nothing in the process is stopped or locked for it, so while it
 * runs the figures are from slightly different moments. */
#pragma once

#include "process/request.h"

typedef enum TopFigure {
  TOP_THREADS,
  TOP_LIVE,
  TOP_RESIDENT,
  /* Its parts: malloc's, the collector's, the others, and what is to be subtracted. */
  TOP_MALLOC_LIVE,
  TOP_CACHED,
  TOP_HOLES,
  TOP_IDLE,
  TOP_METADATA,
  TOP_COLLECTED,
  TOP_OTHER,
  TOP_FILES,
  TOP_ABSENT,

  TOP_SWAPPED,
  TOP_RATE,
  TOP_PROPORTIONAL, /* only in a tree */

  TOP_GC_HEAP,
  TOP_GC_LIVE,
  TOP_GC_ALLOCATED,
  TOP_GC_RATE,
  TOP_GC_COLLECTIONS,
  TOP_GC_PAUSES,
  TOP_GC_PAUSE_TOTAL,
  TOP_GC_PAUSE_LONGEST, /* of these two, a sum is the highest */
  TOP_GC_PAUSE_LAST,
  TOP_FIGURE_COUNT
} TopFigure;

typedef struct Reading {
  double time; /* zero if there has been none */
  bool has_allocator, has_collector;
  uint64_t figures[TOP_FIGURE_COUNT];
  SizeSum sizes[SIZE_SUMS]; /* at the same places in every reading */
  uint64_t counted_bytes;   /* allocated while some command has been watching */
  double paused_part;       /* of the time since the reading before */

  /* Counting pages is slow in a large process, so its result may serve for several readings. */
  double pages_due;
  int64_t untouched_bytes; /* what Croft holds, less what is resident in its ranges */
} Reading;

typedef enum ReadingResult { READING_TAKEN, READING_GONE, READING_SENSELESS } ReadingResult;

/* Replaces the process's previous reading, from which the rates come, if it succeeds. */
ReadingResult reading_take(const Target *target, const CroftInstances *croft, bool is_in_tree,
                           Reading *reading);

void reading_add(Reading *sum, const Reading *part);

/* The sizes that hold anything, most bytes first, as pointers into the reading. */
GPtrArray *reading_rank_sizes(const Reading *reading);
