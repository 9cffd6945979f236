#include "support/format.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Beyond this a double no longer holds every whole number, and the digits would not fit. */
static const double LARGEST_PLAIN = 1e15;

static Formatted with_unit(double value, const char *unit) {
  Formatted result;
  double size = fabs(value);
  const char *gap = *unit != '\0' ? " " : "";
  if (size >= 0.9995 && size < LARGEST_PLAIN) {
    int decimals = (size < 9.995) + (size < 99.95);
    snprintf(result.text, sizeof result.text, "%.*f%s%s", decimals, value, gap, unit);
  } else {
    snprintf(result.text, sizeof result.text, size == 0 ? "%g%s%s" : "%#.3g%s%s", value, gap, unit);
  }
  return result;
}

Formatted format_number(double value) {
  return with_unit(value, "");
}

Formatted format_bytes(double bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; fabs(bytes) >= 1023.5 && unit + 1 < sizeof units / sizeof *units; unit++) {
    bytes /= 1024;
  }
  if (unit > 0) {
    return with_unit(bytes, units[unit]);
  }
  Formatted result;
  snprintf(result.text, sizeof result.text, "%.0f B", bytes);
  return result;
}

Formatted format_seconds(double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  size_t unit = 0;
  for (; seconds != 0 && fabs(seconds) < 0.9995 && unit + 1 < sizeof units / sizeof *units;
       unit++) {
    seconds *= 1000;
  }
  return with_unit(seconds, units[unit]);
}

Formatted format_count(double count) {
  if (!(fabs(count) < LARGEST_PLAIN)) {
    return format_number(count);
  }
  char digits[24];
  int length = snprintf(digits, sizeof digits, "%.0f", fabs(count));
  Formatted result = {{0}};
  char *end = stpcpy(result.text, count <= -1 ? "-" : "");
  for (int i = 0; i < length; i++) {
    if (i > 0 && (length - i) % 3 == 0) {
      *end++ = ',';
    }
    *end++ = digits[i];
  }
  return result;
}
