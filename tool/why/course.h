/* How a recorded process's size went: what it was made of, what bounded it, and when it grew. */
#pragma once

#include "why/record.h"

typedef enum MemoryPart {
  PART_LIVE,
  PART_FREE,  /* held by Croft, with no live block in it; its own tables too */
  PART_OTHER, /* resident, and not Croft's */
  PART_COUNT,
} MemoryPart;

/* The whole process at one reading. Times are in milliseconds since its start. */
typedef struct Footprint {
  const RecordReading *reading;
  const RecordReading *heaps[RECORD_SECTIONS]; /* each HeapRecord's latest, or NULL */
  uint64_t parts[PART_COUNT];
  uint64_t untouched; /* held by Croft, but not resident */
  uint64_t size;      /* the sum of the parts */
} Footprint;

typedef enum LimitKind { LIMIT_MACHINE, LIMIT_GROUP, LIMIT_HEAP, LIMIT_ADDRESSES } LimitKind;

typedef struct MemoryLimit {
  LimitKind kind;
  uint64_t bytes, used; /* the second is the process's, as that limit counts */
} MemoryLimit;

typedef struct Course {
  GArray *footprints; /* oldest first */
  const Footprint *last, *highest;
  MemoryLimit limit; /* the one that it came nearest to */
  /* The last steady growth, and the start of its last eighth. All are NULL if there was none. */
  const Footprint *rise_start, *rise_late, *rise_end;
} Course;

/* For a record that has a reading. The caller frees `footprints`. */
Course course_of(const Recorded *record);

/* The part that has gained most since `before`, or since nothing if that is NULL. */
MemoryPart footprint_main_part(const Footprint *footprint, const Footprint *before);

static inline double limit_share(MemoryLimit limit) {
  return limit.bytes != 0 ? (double)limit.used / (double)limit.bytes : 0;
}

/* Bytes a second. */
double course_rate(const Course *course);

enum { LATE_PART = 8 };
