/* The files that a profile is kept in: pprof's profile.proto, and folded stacks. */
#pragma once

#include "profile/profile.h"

/* Compressed with gzip. */
void pprof_write(FILE *out, const Profile *profile);

/* One line a stack, outermost frame first, as flame graph tools read it. A comparison has two
 * numbers on each line, the earlier first. */
void folded_write(FILE *out, const Profile *profile, Measure measure);

/* The readers fill one ProcessProfile for each ProfiledHeap, with sites in no order and no totals.
 * They return NULL, or what is wrong. Folded stacks give only `measure`. */
const char *pprof_read(const unsigned char *bytes, size_t size, Measure measure,
                       ProcessProfile *heaps);
const char *folded_read(char *text, Measure measure, ProcessProfile *heaps);
