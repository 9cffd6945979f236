/* Copies a block for realloc, without making resident what the program has never touched. */
#pragma once

#include "os/base.h"

#include <string.h>

void copy_large(char *to, const char *from, size_t size);

/* `to` is a block that the program has not seen yet. Finding out costs more than copying a few
   pages. */
static inline void copy_touched(void *to, const void *from, size_t size) {
  size < 64 * KIB ? (void)memcpy(to, from, size) : copy_large(to, from, size);
}

/* Where gcc knows a bound on the size, it uses an instruction that is three times slower to start
   than memcpy. */
static inline void copy_short(void *to, const void *from, size_t size) {
  __asm__("" : "+r"(size));
  memcpy(to, from, size);
}
