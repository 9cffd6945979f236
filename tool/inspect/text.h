/* Wording for reports. */
#pragma once

#include <stdint.h>

/* "s", unless `count` is one. */
static inline const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}
