/* One look at a process's memory. Nothing in the process is stopped or locked for it, so while it
 * runs the figures are from slightly different moments. */
#pragma once

#include "symbols/notes.h"

/* Where resident memory lies. */
typedef enum Part {
  PART_LIVE,
  PART_CACHED,
  PART_HOLES,
  PART_IDLE,
  PART_METADATA,
  PART_COLLECTED,
  PART_OTHER,
  PART_FILES,
  PART_COUNT
} Part;

/* The live blocks of one size, or of all the sizes that have no class. */
typedef struct SizeUse {
  uint64_t size; /* zero for the latter */
  uint64_t bytes;
} SizeUse;

enum { SIZES_MAX = 256 };

typedef struct Reading {
  double time;
  Residency residency;
  uint64_t resident;
  uint64_t parts[PART_COUNT];
  uint64_t absent;              /* by how much the parts exceed what is resident */
  SizeUse sizes[SIZES_MAX];     /* at the same places in every reading */
  uint64_t counted_bytes;       /* allocated while some command has been watching */
  PublishedCollector collector; /* zero without one */
} Reading;

/* Fails once the process has ended. */
bool reading_take(const Target *target, const CroftInstances *presence, Reading *reading);

/* malloc's live bytes and the collector's. */
uint64_t reading_live_bytes(const Reading *reading);
