/* Which of a process's pages have been touched, by /proc/PID/pagemap. Unlike smaps it tells apart
 * two owners of what the kernel has merged into one mapping, and holds the process up only for
 * moments. */
#pragma once

#include "process/maps.h"
#include "process/target.h"

typedef void RangeVisitor(void *context, uintptr_t start, uintptr_t end);

/* Visits the parts of a range that are present or swapped out, or all if the kernel does not say.
 */
void pagemap_visit_touched(const Target *target, AddressRange range, RangeVisitor *visit,
                           void *context);

/* The resident bytes of some ranges, which this sorts. False if the kernel does not say. */
bool pagemap_count_resident(const Target *target, GArray *ranges, uint64_t *bytes);
