/* One marking thread's work: the objects that it has marked and has yet to scan. */
#pragma once

#include "gc/heap/heap.h"
#include "os/array.h"

/* Values of Work.what above a cell's shape, which is the usual one. */
enum {
  WORK_DESCRIBED = SHAPE_DESCRIBED, /* the object at `start`, as its kind says */
  WORK_BLOCK,                       /* every marked object in the block at `start` */
  WORK_WORDS,                       /* plus a count: that many words from `start` */
};

/* Plus a length: the pointers in so many bytes from `start`, of an object that its kind describes.
 */
#define WORK_PART ((size_t)1 << 62)

typedef struct Work {
  char *start;
  size_t what;
} Work;

/* A call of the client's mark procedure that has yet to be made. */
typedef struct ProcedureCall {
  char *object;
  GC_word descriptor;
} ProcedureCall;

/* Its owner's alone, except as noted. */
typedef struct Marker {
  Work *bottom, *top, *limit;
  Array stack;
  Array calls;    /* of ProcedureCall */
  size_t scanned; /* granules, ever; anyone may read it */
  bool may_call;  /* it may run the client's mark procedures just now */
} Marker;

/* Entries that can be pushed after marker_ensure_room. */
enum { MARK_STACK_ROOM = 768 };

static inline size_t marker_depth(const Marker *marker) {
  return (size_t)(marker->top - marker->bottom);
}

static inline bool marker_has_work(const Marker *marker) {
  return marker_depth(marker) != 0 || (marker->may_call && marker->calls.count != 0);
}

static inline void marker_count_scanned(Marker *marker, size_t granules) {
  store_relaxed(&marker->scanned, marker->scanned + granules);
}

COLD void marker_make_room(Marker *marker);

static inline void marker_ensure_room(Marker *marker) {
  if (unlikely(marker->top >= marker->limit)) {
    marker_make_room(marker);
  }
}

static inline void marker_push(Marker *marker, Work work) {
  marker_ensure_room(marker);
  *marker->top++ = work;
}

/* Pushes an object's contents, without marking it. */
static inline void marker_push_contents(Marker *marker, Cell cell) {
  size_t shape = load_relaxed(cell.state) >> SHAPE_SHIFT;
  if (shape != 0) {
    marker_push(marker, (Work){cell.start, shape});
  }
}

/* The same for each allocated, unmarked object in a block; which it also marks, if told to. */
void marker_push_unmarked(Marker *marker, PageRef home, bool mark);

/* Adds to a list of ProcedureCall. */
void marker_queue_call(Array *calls, ProcedureCall call);

/* Whether work has been dropped for want of memory since the last call. Every object concerned is
   marked, so scanning all marked objects makes up for it. */
bool marker_take_overflow(void);

/* Drops all work, and most of the memory that held it. */
void marker_reset(Marker *marker);
