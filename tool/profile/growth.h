/* The summary of a running process's profile. */
#pragma once

#include "profile/profile.h"

/* Finished profiles of one process, which hold what was live at three moments. */
typedef struct Growth {
  const Profile *start, *middle, *end;
  double seconds, late_seconds; /* to the end from the start; and from the middle, or zero */
} Growth;

/* The sites whose live bytes grew most, and whether each was still growing in the second half. */
void growth_print(FILE *out, const Growth *growth, const char *label, size_t top);

/* The sites that hold most. */
void growth_print_heap(FILE *out, const Profile *profile, const char *label, size_t top);
