#include "figures.h"

json_t *json_of(Outcome outcome) {
  assert_status(outcome, 0);
  json_t *json = json_loads(outcome.out, 0, NULL);
  assert_non_null(json);
  return json;
}

json_t *info_of(const char *arguments) {
  return json_of(shell("croft info --json - %s", arguments));
}

long long figure(const json_t *object, const char *name) {
  const json_t *member = json_object_get(object, name);
  if (!json_is_number(member)) {
    fail_msg("no figure '%s' in %s", name, json_dumps(object, 0));
  }
  return (long long)json_number_value(member);
}

json_t *element(const json_t *object, const char *array, size_t index) {
  json_t *found = json_array_get(json_object_get(object, array), index);
  assert_non_null(found);
  return found;
}
