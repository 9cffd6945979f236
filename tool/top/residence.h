/* How much of some ranges of a process is resident. Croft knows which pages it holds, but only the
 * kernel knows which of them the program has touched. */
#pragma once

#include "process/maps.h"
#include "process/target.h"

#include <glib.h>

/* `ranges` are AddressRanges, which may overlap; this sorts them. False if the kernel does not
 * tell. */
bool residence_count(const Target *target, GArray *ranges, uint64_t *bytes);
