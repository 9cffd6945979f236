#include "support/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool parse_count(const char *text, uint64_t *count) {
  if (*text == '\0' || text[strspn(text, "0123456789")] != '\0') {
    return false;
  }
  errno = 0;
  *count = strtoull(text, NULL, 10);
  return errno == 0;
}

/* Reads digits with an optional fraction, and returns the unit after them, or NULL. */
static const char *parse_decimal(const char *text, double *value) {
  char *end;
  *value = strtod(text, &end);
  size_t length = strspn(text, "0123456789.");
  return length > 0 && end == text + length ? end + strspn(end, " ") : NULL;
}

bool parse_size(const char *text, uint64_t *bytes) {
  static const char prefixes[] = "KMGT";
  double value;
  const char *unit = parse_decimal(text, &value);
  if (unit == NULL) {
    return false;
  }
  const char *prefix = *unit != '\0' ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
  if (prefix != NULL) {
    value *= (double)(UINT64_C(1) << (10 * (prefix - prefixes + 1)));
    unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
  }
  if ((*unit != '\0' && strcasecmp(unit, "B") != 0) || value >= 0x1p63) {
    return false;
  }
  *bytes = (uint64_t)value;
  return true;
}

bool parse_duration(const char *text, double *seconds) {
  static const struct {
    const char *name;
    double seconds;
  } units[] = {{"", 1}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  double value;
  const char *unit = parse_decimal(text, &value);
  for (size_t i = 0; unit != NULL && i < sizeof units / sizeof *units; i++) {
    if (strcmp(unit, units[i].name) == 0) {
      *seconds = value * units[i].seconds;
      return *seconds < 1e9; /* thirty years: still fits in 64 bits of nanoseconds */
    }
  }
  return false;
}
