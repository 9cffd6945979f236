/* The files that a profile is kept in. */
#pragma once

#include "profile/write.h"

/* pprof's profile.proto, compressed with gzip. */
void pprof_write(FILE *out, const ProfileReport *report);

/* One line a stack, outermost frame first, as flame graph tools read it. A comparison has two
 * numbers on each line, the earlier first. */
void folded_write(FILE *out, const ProfileReport *report);

/* One page that needs nothing else. */
void html_write(FILE *out, const ProfileReport *report);

void json_report_write(FILE *out, const ProfileReport *report);

/* The parts that the page and the JSON have alike. The second has no sites. */
json_t *holders_to_json(const Site *site);
json_t *timeline_to_json(const Profile *profile);
json_t *strings_to_json(const GPtrArray *strings);

/* The readers add a Site, in no order, to the array for its ProfiledHeap. They return NULL, or what
 * is wrong. Folded stacks give only `measure`. */
const char *pprof_read(const uint8_t *bytes, size_t size, Measure measure, GPtrArray **sites);
const char *folded_read(char *text, Measure measure, GPtrArray **sites);

/* Croft's names for a heap and for its figures. In pprof's files the first two figures are named as
 * in Go's heap profiles, for the sake of pprof's options. */
static const char *const heap_names[PROFILED_HEAP_COUNT] = {
    [HEAP_MALLOC] = "malloc", [HEAP_COLLECTED] = "collected"};

static const char *const pprof_types[2 * AMOUNT_COUNT] = {
    "alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_objects", "peak_space"};

static inline const char *pprof_type_of(Measure measure) {
  return pprof_types[measure == MEASURE_CALLS ? 0 : 2 * measure + 1];
}
