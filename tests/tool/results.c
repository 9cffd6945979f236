#include "results.h"

#include <stdio.h>
#include <string.h>

json_t *saved(void) {
  json_error_t error;
  json_t *root = json_loads(shell("cat r.json").out, 0, &error);
  if (root == NULL) {
    fail_msg("r.json: %s", error.text);
  }
  return root;
}

json_t *result(size_t index) {
  json_t *entry = json_array_get(json_object_get(saved(), "results"), index);
  assert_non_null(entry);
  return entry;
}

json_t *result_for(const char *contender) {
  size_t index;
  json_t *entry, *results = json_object_get(saved(), "results");
  json_array_foreach(results, index, entry) {
    if (strcmp(text_of(entry, "contender"), contender) == 0) {
      return entry;
    }
  }
  fail_msg("no result for %s", contender);
  return NULL;
}

static json_t *member(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  if (value == NULL) {
    fail_msg("no \"%s\" in %.600s", key, json_dumps(object, 0));
  }
  return value;
}

double number_of(const json_t *object, const char *key) {
  assert_true(json_is_number(member(object, key)));
  return json_number_value(member(object, key));
}

const char *text_of(const json_t *object, const char *key) {
  assert_true(json_is_string(member(object, key)));
  return json_string_value(member(object, key));
}

size_t size_of(const json_t *object, const char *key) {
  assert_true(json_is_array(member(object, key)));
  return json_array_size(member(object, key));
}

double highest_point(const json_t *entry) {
  double highest = 0;
  json_t *points = member(entry, "memory_over_time");
  for (size_t i = 0; i < json_array_size(points); i++) {
    double bytes = json_number_value(json_array_get(json_array_get(points, i), 1));
    highest = bytes > highest ? bytes : highest;
  }
  return highest;
}

void assert_failed(const json_t *entry, const char *reason) {
  assert_contains(text_of(entry, "error"), reason);
  assert_null(json_object_get(entry, "wall_s"));
  assert_null(json_object_get(entry, "samples"));
}

/* The stopwatch sleeps once between each reading and the next. */
void write_await_readings(void) {
  shell_write("await-readings",
              "sleeps() { sed -n 's/^voluntary_ctxt_switches:\\s*//p' /proc/$1/status; }\n"
              "goal=$(($(sleeps $1) + 10))\n"
              "while [ $(sleeps $1) -lt $goal ]; do sleep 0.01; done\n");
}
