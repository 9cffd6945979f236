/* What the tests of other allocators' calls share. Each test program is linked with the real
   library, and is run there too, which shows that the tests expect the truth. */
#pragma once

#include "support/test.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20 };

static inline void assert_filled(const void *block, size_t from, size_t to, int byte) {
  while (from < to && ((const unsigned char *)block)[from] == byte) {
    from++;
  }
  assert_int_equal(from, to);
}

/* The argument says what serves the calls: "croft", "inspector", or with none the real library. */
static inline bool runs_on(int argc, char **argv, const char *name) {
  return argc > 1 && strcmp(argv[1], name) == 0;
}
