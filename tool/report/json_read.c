/* Reads results back. Only the raw samples count: medians and verdicts are worked out afresh. */

#include "report/formats.h"
#include "support/message.h"
#include "support/output.h"
#include "support/text.h"

#include <glib.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Judging a table takes time in the square of its rows. No comparison comes near this many. */
enum { MOST_ROWS = 1000 };

typedef struct JsonPlace {
  const char *path;
  size_t result;
  GHashTable *table_numbers; /* from 1, by load and workload */
} JsonPlace;

static _Noreturn void refuse(const JsonPlace *place, const char *key, const char *expected) {
  fail(EXIT_USAGE, "%s: in result %zu, \"%s\" must be %s", place->path, place->result + 1, key,
       expected);
}

static json_t *load(const char *path) {
  FILE *file = input_open(path);
  int first = getc(file);
  bool byte_order_mark = first == 0xef && getc(file) == 0xbb && getc(file) == 0xbf;
  if (!byte_order_mark) {
    ungetc(first, file);
  }
  json_error_t error;
  json_t *root = json_loadf(file, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
  if (root == NULL) {
    fail(EXIT_USAGE, "%s:%d: not valid JSON in UTF-8: %s", path, error.line, error.text);
  }
  fclose(file);
  return root;
}

/* NULL if it is absent or null. */
static json_t *member(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

static char *read_text(const JsonPlace *place, const json_t *result, const char *key, bool required,
                       char *(*clean)(const char *)) {
  const json_t *value = member(result, key);
  if (!json_is_string(value) && (required || value != NULL)) {
    refuse(place, key, "a string");
  }
  return value != NULL ? clean(json_string_value(value)) : NULL;
}

static bool read_flag(const JsonPlace *place, const json_t *result, const char *key) {
  const json_t *value = member(result, key);
  if (value != NULL && !json_is_boolean(value)) {
    refuse(place, key, "true or false");
  }
  return json_is_true(value);
}

static double read_figure(const JsonPlace *place, const json_t *value, const char *key) {
  if (!json_is_number(value) || !figure_value_is_valid(json_number_value(value))) {
    refuse(place, key, "a number of a sensible size");
  }
  return json_number_value(value);
}

static unsigned read_whole(const JsonPlace *place, const json_t *object, const char *key,
                           unsigned absent) {
  const json_t *value = member(object, key);
  double number = value != NULL ? read_figure(place, value, key) : absent;
  if (number < 0 || number > INT_MAX || number != floor(number)) {
    refuse(place, key, "a whole number");
  }
  return (unsigned)number;
}

/* With `lenient`, members that are not numbers are passed over. */
static void read_sample(const JsonPlace *place, json_t *object, bool lenient, Row *row) {
  double previous = sample_get(json_array_get(row->samples, row_rounds(row) - 1), "round");
  unsigned least = isnan(previous) ? 1 : (unsigned)previous + 1;
  unsigned round = read_whole(place, object, "round", least);
  Measurement *sample = json_pack("{sI}", "round", (json_int_t)round);
  json_array_append_new(row->samples, sample);
  if (round < least) {
    refuse(place, "round", "higher in each sample than in the one before");
  }
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (figure_name_is_valid(key) && !json_is_null(value) && (!lenient || json_is_number(value))) {
      sample_set(sample, key, read_figure(place, value, key));
    }
  }
  static const char *const required[] = {WALL_TIME, PEAK_MEMORY};
  for (size_t i = 0; i < G_N_ELEMENTS(required); i++) {
    if (!(sample_get(sample, required[i]) >= 0)) {
      refuse(place, required[i], "a number, and not negative");
    }
  }
}

static json_t *read_list(const JsonPlace *place, const json_t *result, const char *key) {
  json_t *list = member(result, key);
  if (list != NULL && !json_is_array(list)) {
    refuse(place, key, "a list");
  }
  return list;
}

static void read_measurements(const JsonPlace *place, json_t *result, Row *row) {
  size_t i;
  json_t *item, *samples = read_list(place, result, "samples");
  json_array_foreach(samples, i, item) {
    read_sample(place, item, false, row);
  }
  if (row_rounds(row) == 0) {
    read_sample(place, result, true, row); /* the typical figures stand for one run */
  }
  json_t *points = read_list(place, result, "memory_over_time");
  json_array_foreach(points, i, item) {
    double seconds = read_figure(place, json_array_get(item, 0), "memory_over_time");
    double bytes = read_figure(place, json_array_get(item, 1), "memory_over_time");
    json_array_append_new(row->points, json_pack("[oo]", figure_json(seconds), figure_json(bytes)));
  }
}

static json_t *read_metrics(const JsonPlace *place, const json_t *result) {
  json_t *metrics = member(result, "metrics"), *value;
  if (metrics != NULL && !json_is_object(metrics)) {
    refuse(place, "metrics", "an object");
  }
  const char *name;
  json_object_foreach(metrics, name, value) {
    if (!figure_name_is_valid(name) || !json_is_string(value) ||
        !g_strv_contains(direction_names, json_string_value(value))) {
      refuse(place, "metrics",
             "names of figures, each with \"more is better\", \"less is better\" or \"unknown\"");
    }
  }
  return json_object_size(metrics) > 0 ? json_incref(metrics) : NULL;
}

static ResultTable *table_for(const JsonPlace *place, const json_t *result, Results *results) {
  char *workload = read_text(place, result, "workload", true, text_line);
  unsigned busy = read_whole(place, result, "load", 0);
  char *key = g_strdup_printf("%u %s", busy, workload);
  size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(place->table_numbers, key));
  g_hash_table_insert(place->table_numbers, key,
                      GSIZE_TO_POINTER(number ? number : results->table_count + 1));
  if (number != 0) {
    free(workload);
    return &results->tables[number - 1];
  }
  ResultTable *table = results_add_table(
      results, (ResultTable){.workload = workload,
                             .settings = read_text(place, result, "settings", false, text_line),
                             .headline = read_text(place, result, "headline", false, text_line),
                             .repeatable = read_flag(place, result, "repeatable"),
                             .client = read_text(place, result, "client", false, text_line),
                             .brief = read_flag(place, result, "brief"),
                             .metrics = read_metrics(place, result),
                             .load = busy});
  if (table->headline != NULL && !figure_name_is_valid(table->headline)) {
    refuse(place, "headline", "the name of a figure");
  }
  return table;
}

static void read_result(const JsonPlace *place, json_t *result, Results *results) {
  ResultTable *table = table_for(place, result, results);
  if (table->row_count == MOST_ROWS) {
    fail(EXIT_USAGE, "%s: a workload has more than %d results", place->path, MOST_ROWS);
  }
  Row *row = table_add_row(
      table, (Row){.contender = read_text(place, result, "contender", true, text_line),
                   .error = read_text(place, result, "error", false, text_line),
                   .note = read_text(place, result, "note", false, text_line),
                   .use = read_text(place, result, "use", false, text_printable),
                   .model = read_flag(place, result, "model"),
                   .samples = json_array(),
                   .points = json_array()});
  if (row->error == NULL) {
    read_measurements(place, result, row);
  }
}

static json_t *read_facts(json_t *object) {
  const char *key;
  json_t *value, *facts = json_object();
  json_object_foreach(object, key, value) {
    if (json_is_string(value)) {
      facts_add(facts, key, json_string_value(value));
    }
  }
  return facts;
}

Results read_json(const char *path) {
  json_t *root = load(path);
  json_t *version = member(root, "version"), *list = member(root, "results");
  if (json_number_value(version) > JSON_FORMAT_VERSION) {
    fail(EXIT_USAGE, "%s has format version %g, which needs a newer croft", path,
         json_number_value(version));
  }
  if (json_number_value(version) != JSON_FORMAT_VERSION || !json_is_array(list)) {
    fail(EXIT_USAGE,
         "%s is not from croft's --json: it needs \"version\": %d and a \"results\" list", path,
         JSON_FORMAT_VERSION);
  }
  const char *date = json_string_value(member(root, "date"));
  Results results = {.date = text_line(date != NULL ? date : "at an unknown time"),
                     .interrupted = json_is_true(member(root, "interrupted")),
                     .machine = read_facts(member(root, "machine")),
                     .libraries = read_facts(member(member(root, "machine"), "libraries"))};
  g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (JsonPlace place = {path, 0, numbers}; place.result < json_array_size(list); place.result++) {
    read_result(&place, json_array_get(list, place.result), &results);
  }
  json_decref(root);
  return results;
}
