/* The fields of pprof's profile.proto, and the names that Croft gives its figures there. */
#pragma once

#include "profile/profile.h"

enum {
  PROFILE_SAMPLE_TYPE = 1,
  PROFILE_SAMPLE,
  PROFILE_MAPPING,
  PROFILE_LOCATION,
  PROFILE_FUNCTION,
  PROFILE_STRING,
  PROFILE_TIME = 9,
  PROFILE_DURATION,
  PROFILE_PERIOD_TYPE,
  PROFILE_PERIOD,
  PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum {
  MAPPING_ID = 1,
  MAPPING_START,
  MAPPING_LIMIT,
  MAPPING_FILE = 5,
  MAPPING_BUILD_ID,
  MAPPING_HAS_FUNCTIONS,
  MAPPING_HAS_FILES,
  MAPPING_HAS_LINES,
  MAPPING_HAS_INLINE_FRAMES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

/* The first two are named as in Go's heap profiles, for the sake of pprof's options. */
static const struct {
  const char *blocks, *bytes;
} pprof_types[MEASURE_COUNT] = {[MEASURE_ALLOCATED] = {"alloc_objects", "alloc_space"},
                                [MEASURE_AT_END] = {"inuse_objects", "inuse_space"},
                                [MEASURE_AT_PEAK] = {"peak_objects", "peak_space"}};

/* The values of a sample's label "heap". */
static const char *const pprof_heaps[PROFILED_HEAP_COUNT] = {
    [HEAP_MALLOC] = "malloc", [HEAP_COLLECTED] = "collected"};
