/* What the command asks of libcroft-profile.so, as the bits of the session's parameter. */
#pragma once

#include <stdint.h>

#define PROFILE_INTERVAL_MASK UINT64_C(0xffffffff) /* the mean bytes between samples */
#define PROFILE_EXACT (UINT64_C(1) << 32)          /* gauge every block, by its size */
#define PROFILE_CALLS (UINT64_C(1) << 33)          /* sample calls, however small */
#define PROFILE_MMAP (UINT64_C(1) << 34)           /* count the program's anonymous mappings */
