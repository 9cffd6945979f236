/* A heap profile of a program and the processes that it started, and its three forms. */
#pragma once

#include "inspect/session.h"
#include "inspect/stacks.h"
#include "stack/usage.h"

/* The peak is that of the bytes live in the site's process. */
typedef enum Measure { MEASURE_ALLOCATED, MEASURE_AT_END, MEASURE_AT_PEAK, MEASURE_COUNT } Measure;

typedef struct Site {
  StackId id;
  Stack stack;
  Amount amounts[MEASURE_COUNT];
} Site;

typedef struct ProcessProfile {
  Process process;
  StackLogReader log;
  Site *sites; /* once finished: largest at the peak first */
  size_t site_count;
  Amount totals[MEASURE_COUNT];
} ProcessProfile;

typedef struct Profile {
  ProcessProfile *processes; /* once finished: highest peak first */
  size_t process_count;
  uint64_t interval;
  uint64_t start, duration; /* nanoseconds; the first since 1970 */
} Profile;

/* Adds a process whose log has a Usage after each stack. The log, of `size` bytes, must last as
 * long as the profile, and may still be growing. `root` goes before the paths in it, as
 * "/proc/123/root" does for a process in a container; it is "" otherwise. */
void profile_add_process(Profile *profile, const Process *process, const StackLog *log, size_t size,
                         const char *root);

/* Names the stacks that have appeared. Doing so while the program runs shortens the wait after. */
void profile_catch_up(Profile *profile);

void profile_finish(Profile *profile);

void profile_print(FILE *out, const Profile *profile, size_t top);

/* One line a stack, outermost frame first, as flame graph tools read it. */
void profile_write_folded(FILE *out, const Profile *profile, Measure measure);

/* profile.proto, compressed with gzip. */
void profile_write_pprof(FILE *out, const Profile *profile);
