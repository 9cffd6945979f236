/* The drawn story: a program that fills memory in phases, and drops each phase's data some time
 * later. Where a draw of draw.h churns a steady heap, a story mostly costs page faults. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum PhaseKind {
  PHASE_REALLOCATED_ARRAYS, /* a few arrays grow by turns, through realloc */
  PHASE_COPIED_ARRAYS,      /* the same, but each is copied to a block of twice the size */
  PHASE_RECORDS,            /* small records are loaded, and most are then filtered out */
  PHASE_CACHE,              /* a cache of fixed capacity turns over, and its sizes shift */
  PHASE_IMAGES,             /* each image is filtered into a new one, a few times over */
  PHASE_RESERVES,           /* large buffers, of which little is ever used */
  PHASE_KIND_COUNT,
} PhaseKind;

typedef struct StoryPhase {
  PhaseKind kind;
  size_t bytes; /* that all threads ask for together, and hold at once */
  size_t size;  /* of a whole array, an image or a reserve; the least of a record or a value */
  size_t part;  /* one record in this many survives; one byte in this many of a reserve is used */
  size_t lasts; /* the later phases that its data outlives */
} StoryPhase;

enum { MOST_PHASES = 8 };

typedef struct Story {
  size_t threads; /* each plays every phase on its share, in step with the others */
  size_t phase_count;
  StoryPhase phases[MOST_PHASES];
} Story;

/* The same seed gives the same story on every machine. A phase holds up to `bytes`. */
Story story_from_seed(uint64_t seed, size_t bytes);

/* "1 thread; 40.0 MiB of images of 3.00 MiB, kept to the end; ..." */
void story_print(const Story *story);
