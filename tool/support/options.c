#include "support/options.h"

#include "support/format.h"
#include "support/memory.h"
#include "support/words.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

int next_option(int argc, char **argv, const char *letters, const struct option *options) {
  /* A colon after the optional '+' makes getopt silent, and tells a missing value apart. */
  bool in_order = letters[0] == '+';
  char *silent = must_format("%s:%s", in_order ? "+" : "", letters + in_order);
  int before = optind;
  int option = getopt_long(argc, argv, silent, options, NULL);
  free(silent);
  if (option == ':') {
    usage_error("%s needs a value", argv[optind - 1]);
  }
  if (option != '?') {
    return option;
  }
  const char *word = argv[optind - 1];
  if (optind == before || strncmp(word, "--", 2) != 0) {
    usage_error("unknown option '-%c'", optopt);
  }
  if (optopt != 0) {
    usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
  }
  usage_error("unknown option '%s'", word);
}

bool parse_count(const char *text, uint64_t *count) {
  if (*text == '\0' || text[strspn(text, digits)] != '\0') {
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
  for (size_t i = 0; unit != NULL && i < COUNT_OF(units); i++) {
    if (strcmp(unit, units[i].name) == 0) {
      *seconds = value * units[i].seconds;
      return *seconds < 1e9; /* thirty years: still fits in 64 bits of nanoseconds */
    }
  }
  return false;
}

uint64_t option_count(const char *option, const char *text, uint64_t least, uint64_t most) {
  uint64_t count;
  if (!parse_count(text, &count) || count < least || count > most) {
    usage_error("%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least,
                most, text);
  }
  return count;
}

uint64_t option_size(const char *option, const char *text, uint64_t least, uint64_t most) {
  uint64_t bytes;
  if (!parse_size(text, &bytes) || bytes < least || bytes > most) {
    usage_error("%s needs a size from %s to %s, not '%s'", option, format_bytes((double)least).text,
                format_bytes((double)most).text, text);
  }
  return bytes;
}

double option_duration(const char *option, const char *text) {
  double seconds;
  if (!parse_duration(text, &seconds) || seconds <= 0) {
    usage_error("%s needs a length of time such as 500ms, 10s or 2m, not '%s'", option, text);
  }
  return seconds;
}

int option_choice(const char *option, const char *text, const char *const *choices) {
  Words known = {0};
  for (int i = 0; choices[i] != NULL; i++) {
    if (strcmp(text, choices[i]) == 0) {
      words_free(&known);
      return i;
    }
    words_add(&known, choices[i]);
  }
  usage_error("%s needs one of %s, not '%s'", option, words_join(&known, ", "), text);
}
