/* Numbers as people read them. The workloads link this too, so it does without GLib. */
#pragma once

#include <stdint.h>

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
typedef struct Formatted {
  char text[48];
} Formatted;

/* "512 B", "1.50 KiB", "12.3 MiB" */
Formatted format_bytes(double bytes);
/* "850 ns", "12.3 us", "123 ms", "1.23 s" */
Formatted format_seconds(double seconds);
/* "1,234,567" */
Formatted format_count(double count);
/* Three significant digits: "0.0123", "1.23", "123" */
Formatted format_number(double value);

/* "s", unless `count` is one. */
static inline const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}
