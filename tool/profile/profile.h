/* A heap profile of a program and the processes that it started, and the forms that it takes. */
#pragma once

#include "session/message.h"
#include "stack/usage.h"
#include "support/words.h"
#include "symbols/stacks.h"

/* The peak is that of the bytes live in the site's heap. */
typedef enum Measure { MEASURE_ALLOCATED, MEASURE_AT_END, MEASURE_AT_PEAK, MEASURE_COUNT } Measure;

/* A root that keeps objects of a collected heap alive. */
typedef struct SiteHolder {
  char *root;   /* such as "the variable cache in server" */
  Words path;   /* the objects between it and a typical one of the site's */
  double share; /* of the site's live bytes */
} SiteHolder;

typedef struct Site {
  StackId id;
  Stack stack;
  Amount amounts[MEASURE_COUNT];
  Amount base[MEASURE_COUNT]; /* in a comparison: the earlier profile's */
  SiteHolder *holders;        /* largest first */
  size_t holder_count;
  uint64_t held_bytes; /* that were live when the holders were found */
} Site;

/* One heap of one process. */
typedef struct ProcessProfile {
  Process process;
  ProfiledHeap heap;
  StackLogReader log;
  Site *sites; /* once finished: largest at the peak first */
  size_t site_count;
  Amount totals[MEASURE_COUNT], base_totals[MEASURE_COUNT];
} ProcessProfile;

typedef struct Profile {
  ProcessProfile *processes; /* once finished: highest peak first */
  size_t process_count;
  uint64_t interval;
  uint64_t start, duration; /* nanoseconds; the first since 1970 */
  const char *base_name;    /* in a comparison: the earlier profile's file, printable */
} Profile;

/* Adds a process whose log has a Usage after each stack. The log, of `size` bytes, must last as
 * long as the profile, and may still be growing. */
ProcessProfile *profile_add_process(Profile *profile, const Process *process, const StackLog *log,
                                    size_t size);

/* Names the stacks that have appeared. Doing so while the program runs shortens the wait after. */
void profile_catch_up(Profile *profile);

void profile_finish(Profile *profile);

/* Adds each measure of `parts` to that of `sums`. */
void amounts_add(Amount *sums, const Amount *parts);

/* In a comparison the sites that changed most; otherwise the largest. */
void profile_print(FILE *out, const Profile *profile, Measure measure, size_t top);

/* One page that needs nothing else. `warnings` are shown at its top. */
void profile_write_html(FILE *out, const Profile *profile, Measure measure, const Words *warnings);
