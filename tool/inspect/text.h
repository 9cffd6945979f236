/* Names that come out of the inspected program, made fit for reports. */
#pragma once

#include <stdint.h>

/* Replaces control characters, and bytes that are not UTF-8, by '?'. Returns `text`. */
char *make_printable(char *text);

/* "s", unless `count` is one. */
static inline const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}
