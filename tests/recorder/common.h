/* Running a program with the recorder on, and asking `croft why` about it. */
#pragma once

#include "support/shell.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define RECORDING "CROFT_OPTIONS=recorder=records"
#define FRESH "rm -rf records && mkdir records && "
#define MIB_OF(count) ((json_int_t)(count) << 20)

enum { KILLED = 128 + SIGKILL };

/* The steps are those of programs/recorded.c. */
static inline void record_kill(const char *steps) {
  assert_status(shell(FRESH RECORDING " recorded %s", steps), KILLED);
}

static inline long shell_number(const char *command) {
  return atol(shell("%s", command).out);
}

static inline json_t *parse_answer(Outcome outcome) {
  assert_status(outcome, 0);
  json_t *answer = json_loads(outcome.out, 0, NULL);
  assert_non_null(answer);
  return answer;
}

static inline json_t *why(const char *operand) {
  return parse_answer(shell("croft why --json - %s", operand));
}

/* `path` is such as "growth.sites.0.stack". */
static inline json_t *at(json_t *value, const char *path) {
  for (size_t length; *path != '\0'; path += length + (path[length] == '.')) {
    length = strcspn(path, ".");
    value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                 : json_object_getn(value, path, length);
  }
  return value;
}

static inline const char *text_at(json_t *value, const char *path) {
  return json_is_string(at(value, path)) ? json_string_value(at(value, path)) : "(no string)";
}

#define number_at(value, path) json_integer_value(at(value, path))
#define assert_mib(value, path, least, most)                                                       \
  assert_in_range(number_at(value, path), MIB_OF(least), MIB_OF(most))
