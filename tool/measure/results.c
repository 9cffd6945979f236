#include "measure/results.h"

#include "support/text.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { LONGEST_FIGURE_NAME = 40 };

const char *const direction_names[] = {"unknown", "less is better", "more is better", NULL};

ResultTable *results_add_table(Results *results, ResultTable table) {
  results->tables = g_renew(ResultTable, results->tables, results->table_count + 1);
  results->tables[results->table_count] = table;
  return &results->tables[results->table_count++];
}

Row *table_add_row(ResultTable *table, Row row) {
  table->rows = g_renew(Row, table->rows, table->row_count + 1);
  table->rows[table->row_count] = row;
  return &table->rows[table->row_count++];
}

bool figure_name_is_valid(const char *name) {
  /* In JSON, figures stand beside these. */
  static const char *const reserved[] = {
      "workload", "contender", "load",    "headline", "repeatable",       "model",  "error",
      "note",     "use",       "samples", "round",    "ratios",           "client", "no_worse",
      "checksum", "settings",  "brief",   "metrics",  "memory_over_time", NULL};
  size_t length = strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_");
  return name[0] >= 'a' && name[length] == '\0' && length <= LONGEST_FIGURE_NAME &&
         !g_strv_contains(reserved, name);
}

bool figure_value_is_valid(double value) {
  return value == 0 || (fabs(value) >= 1e-18 && fabs(value) <= 1e18);
}

json_t *figure_json(double value) {
  if (!isfinite(value)) {
    return json_null();
  }
  return value == floor(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

double sample_get(const Measurement *sample, const char *name) {
  const json_t *value = json_object_get(sample, name);
  return json_is_number(value) ? json_number_value(value) : NAN;
}

void sample_set(Measurement *sample, const char *name, double value) {
  json_object_set_new(sample, name, figure_json(value));
}

void row_truncate(Row *row, size_t rounds) {
  while (row_rounds(row) > rounds) {
    json_array_remove(row->samples, row_rounds(row) - 1);
  }
  if (rounds == 0) {
    json_array_clear(row->points);
  }
}

const Row *table_baseline(const ResultTable *table) {
  FOR_EACH_ROW(row, table) {
    if (row_rounds(row) > 0) {
      return row;
    }
  }
  return NULL;
}

size_t table_measured_count(const ResultTable *table, bool models) {
  size_t count = 0;
  FOR_EACH_ROW(row, table) {
    count += row_rounds(row) > 0 && row->model == models;
  }
  return count;
}

bool table_has_failures(const ResultTable *table) {
  return table_measured_count(table, true) + table_measured_count(table, false) < table->row_count;
}

bool row_is_aside(const ResultTable *table, const Row *row) {
  return row->model && (table->headline == NULL || table_measured_count(table, false) >= 2);
}

bool table_has_rows_aside(const ResultTable *table) {
  return table_measured_count(table, true) > 0 && row_is_aside(table, &(Row){.model = true});
}

Direction table_direction(const ResultTable *table, const char *figure) {
  const char *name = json_string_value(json_object_get(table->metrics, figure));
  return g_strcmp0(name, direction_names[MORE_IS_BETTER]) == 0      ? MORE_IS_BETTER
         : g_strcmp0(name, direction_names[DIRECTION_UNKNOWN]) == 0 ? DIRECTION_UNKNOWN
                                                                    : LESS_IS_BETTER;
}

const char *table_deciding_figure(const ResultTable *table) {
  const char *name;
  json_t *direction;
  json_object_foreach(table->metrics, name, direction) {
    if (table->headline == NULL && table_direction(table, name) != DIRECTION_UNKNOWN) {
      return name;
    }
  }
  return table->headline != NULL ? table->headline : WALL_TIME;
}

void facts_add(json_t *facts, const char *name, const char *value) {
  g_autofree char *key = text_line(name);
  g_autofree char *text = text_line(value);
  json_object_set_new(facts, key, json_string(text));
}
