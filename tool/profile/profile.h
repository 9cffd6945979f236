/* A heap profile of some processes. Like names, it lasts as long as the command. */
#pragma once

#include "session/message.h"
#include "stack/usage.h"
#include "symbols/stacks.h"

/* The peak is that of the bytes live in the site's heap. */
typedef enum Measure {
  MEASURE_ALLOCATED,
  MEASURE_AT_END,
  MEASURE_AT_PEAK,
  MEASURE_CALLS, /* the blocks of MEASURE_ALLOCATED; it has no Amount of its own */
} Measure;

enum { AMOUNT_COUNT = MEASURE_CALLS, MEASURE_COUNT };

/* A root that keeps objects of a collected heap alive. */
typedef struct SiteHolder {
  char *root;   /* such as "the variable cache in server" */
  GStrv path;   /* the objects between it and a typical one of the site's */
  double share; /* of the site's live bytes */
} SiteHolder;

enum { MAX_HOLDERS = 3 };

typedef struct Site {
  Stack stack;
  Amount amounts[AMOUNT_COUNT];
  Amount base[AMOUNT_COUNT];       /* in a comparison: the earlier profile's */
  SiteHolder holders[MAX_HOLDERS]; /* largest first */
  size_t holder_count;
  uint64_t held_bytes; /* that were live when the holders were found */
} Site;

/* One heap of one process. */
typedef struct ProcessProfile {
  Process process;
  ProfiledHeap heap;

  /* A log with a Usage after each stack, which may still be growing; or one without a `log`. */
  StackLogReader log;
  size_t
      cut_depth; /* not zero if Croft's own frames lead its stacks: how many to keep after them */
  StackId named; /* the last of its stacks that has a site */
  StackLog head; /* as it was last read */

  GPtrArray *sites; /* once finished: largest at the peak first */
  GHashTable *by_stack, *by_id;
  Amount totals[AMOUNT_COUNT], base_totals[AMOUNT_COUNT]; /* once finished */
} ProcessProfile;

typedef struct Profile {
  GPtrArray *heaps; /* of ProcessProfile; once finished: highest peak first, and none empty */
  GArray *timeline; /* see timeline.h */
  uint64_t interval;
  uint64_t start, duration; /* nanoseconds; the first since 1970 */
  uint64_t limit_bytes;     /* a memory limit to draw on the timeline, or zero */
  const char *base_name;    /* in a comparison: the earlier profile's file, printable */
} Profile;

Profile *profile_new(void);

ProcessProfile *profile_add_heap(Profile *profile, const Process *process, ProfiledHeap heap);

/* The heap's one site for such a stack. It keeps or frees the stack's locations. */
Site *profile_site(ProcessProfile *heap, Stack stack);

/* The site of a stack in the heap's log, or NULL if that has not been caught up with. */
Site *profile_site_of(const ProcessProfile *heap, StackId id);

/* Names the stacks that have appeared in the log. */
void profile_catch_up(ProcessProfile *heap);

/* Does that, and sets the sites' amounts to the log's. */
void profile_read_log(ProcessProfile *heap);

/* Sums and sorts. */
void profile_finish(Profile *profile);

/* By how much a site differs from its base, which outside a comparison is zero. */
uint64_t site_change(const Site *site, Measure measure);

/* The heap's sites in that order, most first. The caller frees the array. */
GPtrArray *profile_rank_sites(const ProcessProfile *heap, Measure measure);

/* Adds each of `parts` to its like in `sums`. */
void amounts_add(Amount *sums, const Amount *parts);

/* The bytes, or the calls. */
uint64_t amounts_value(const Amount *amounts, Measure measure);

static inline uint64_t amount_blocks(Amount amount) {
  return amount.blocks > 0 && amount.blocks < 0x1p63 ? (uint64_t)(amount.blocks + 0.5) : 0;
}
