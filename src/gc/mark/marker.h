/* Tracing: one thread's stack of objects to scan, and the loop that scans them.

   Two markers may both find an object unmarked and both scan it, which is harmless. A marker may
   also read an object while the program changes it; a later pause scans that page again. */
#pragma once

#include "gc/heap/heap.h"
#include "os/array.h"
#include "os/probe.h"

/* Values of Work.what above a cell's shape, which is the usual one. */
enum {
  WORK_DESCRIBED = SHAPE_DESCRIBED, /* the object at `start`, as its kind says */
  WORK_BLOCK,                       /* every marked object in the block at `start` */
  WORK_WORDS,                       /* plus a count: that many words from `start` */
};

typedef struct Work {
  char *start;
  size_t what;
} Work;

/* Its owner's alone, except as noted. */
typedef struct Marker {
  Work *bottom, *top, *limit;
  Array stack;
  Array postponed; /* of Work: objects that only the leader of a pause may scan */
  size_t scanned;  /* granules, ever; anyone may read it */
  bool leads;      /* it may run the client's mark procedures just now */
} Marker;

/* How far a word must point into an object to keep it. */
typedef enum Reach {
  REACH_HEAP,  /* as the client has chosen for the heap and static data */
  REACH_STACK, /* anywhere */
} Reach;

/* Brings the markers' picture of the heap up to date, while no other is at work. */
void marker_survey(void);

/* From now on, a word that keeps an unmarked object is a fatal error; see gc/verify.h. */
void marker_set_checking(bool checking);

/* Whether work has been dropped for want of memory since the last call. Every object concerned is
   marked, so scanning all marked objects makes up for it. */
bool marker_take_overflow(void);

static inline size_t marker_depth(const Marker *marker) {
  return (size_t)(marker->top - marker->bottom);
}

void marker_push(Marker *marker, Work work);

/* Pushes an object's contents, without marking it. */
static inline void marker_push_contents(Marker *marker, Cell cell) {
  size_t shape = load_relaxed(cell.state) >> SHAPE_SHIFT;
  if (shape != 0) {
    marker_push(marker, (Work){cell.start, shape});
  }
}

/* The same for each allocated, unmarked object in a block; which it also marks, if told to. */
void marker_push_unmarked(Marker *marker, PageRef home, bool mark);

/* Marks and pushes what the words point to. They have all been read when it returns. */
void marker_scan(Marker *marker, const uintptr_t *words, size_t count, Reach reach);

/* The same for one word, with REACH_HEAP. */
void marker_scan_word(Marker *marker, const void *word);

/* Scans about `granules` granules, or until there is no work. */
void marker_work(Marker *marker, size_t granules);

/* Drops all work, and most of the memory that held it. */
void marker_reset(Marker *marker);
