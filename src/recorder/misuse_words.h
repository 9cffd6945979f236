/* The words for a misuse, which the process prints and `croft why` repeats. */
#pragma once

#include "recorder/format.h"

const char *misuse_name(CaughtKind kind);

/* Such as "freed". */
const char *misuse_role_name(const RecordMisuse *misuse, MisuseRole role);

/* Such as "overrun: 0x1040 is 0 bytes past the end of a block of 64 bytes at 0x1000". */
void misuse_describe(const RecordMisuse *misuse, char *text, size_t capacity);
