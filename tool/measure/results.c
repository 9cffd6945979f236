#include "measure/results.h"

#include "support/memory.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_FIGURE_NAME = 40 };

const char *const direction_names[] = {[DIRECTION_UNKNOWN] = "unknown",
                                       [LESS_IS_BETTER] = "less is better",
                                       [MORE_IS_BETTER] = "more is better"};

bool figure_name_is_valid(const char *name) {
  /* In JSON, figures stand beside these. */
  static const char *const reserved[] = {"workload",   "contender", "load",     "headline",
                                         "repeatable", "model",     "error",    "note",
                                         "use",        "samples",   "round",    "ratios",
                                         "no_worse",   "checksum",  "settings", "memory_over_time",
                                         "client",     "brief",     "metrics"};
  for (size_t i = 0; i < COUNT_OF(reserved); i++) {
    if (strcmp(name, reserved[i]) == 0) {
      return false;
    }
  }
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
  return name[0] >= 'a' && name[length] == '\0' && length <= LONGEST_FIGURE_NAME;
}

bool figure_value_is_valid(double value) {
  return value == 0 || (fabs(value) >= 1e-18 && fabs(value) <= 1e18);
}

static Figure *find_figure(const Measurement *sample, const char *name) {
  for (size_t i = 0; i < sample->figure_count; i++) {
    if (strcmp(sample->figures[i].name, name) == 0) {
      return &sample->figures[i];
    }
  }
  return NULL;
}

double sample_get(const Measurement *sample, const char *name) {
  const Figure *figure = find_figure(sample, name);
  return figure != NULL ? figure->value : NAN;
}

void sample_set(Measurement *sample, const char *name, double value) {
  Figure *figure = find_figure(sample, name);
  if (figure == NULL) {
    figure = APPEND(sample->figures, sample->figure_count);
    figure->name = must_copy(name);
  }
  figure->value = value;
}

void sample_free(Measurement *sample) {
  for (size_t i = 0; i < sample->figure_count; i++) {
    free(sample->figures[i].name);
  }
  free(sample->figures);
}

void row_truncate(Row *row, unsigned round) {
  while (row->sample_count > 0 && row->samples[row->sample_count - 1].round >= round) {
    sample_free(&row->samples[--row->sample_count]);
  }
  if (row->sample_count == 0) {
    row->point_count = 0;
  }
}

const Row *table_baseline(const ResultTable *table) {
  for (size_t i = 0; i < table->row_count; i++) {
    if (table->rows[i].sample_count > 0) {
      return &table->rows[i];
    }
  }
  return NULL;
}

static size_t count_measured(const ResultTable *table, bool models) {
  size_t count = 0;
  for (size_t i = 0; i < table->row_count; i++) {
    count += table->rows[i].sample_count > 0 && table->rows[i].model == models;
  }
  return count;
}

size_t table_model_count(const ResultTable *table) {
  return count_measured(table, true);
}

size_t table_real_count(const ResultTable *table) {
  return count_measured(table, false);
}

bool table_has_failures(const ResultTable *table) {
  return table_model_count(table) + table_real_count(table) < table->row_count;
}

Direction table_direction(const ResultTable *table, const char *figure) {
  for (size_t i = 0; i < table->metric_count; i++) {
    if (strcmp(table->metrics[i].name, figure) == 0) {
      return table->metrics[i].direction;
    }
  }
  return LESS_IS_BETTER;
}

const char *table_deciding_figure(const ResultTable *table) {
  for (size_t i = 0; i < table->metric_count && table->headline == NULL; i++) {
    if (table->metrics[i].direction != DIRECTION_UNKNOWN) {
      return table->metrics[i].name;
    }
  }
  return table->headline != NULL ? table->headline : WALL_TIME;
}

const char *facts_get(const Facts *facts, const char *name) {
  for (size_t i = 0; i < facts->count; i++) {
    if (strcmp(facts->items[i].name, name) == 0) {
      return facts->items[i].value;
    }
  }
  return NULL;
}

void facts_add(Facts *facts, const char *name, const char *value) {
  if (facts_get(facts, name) == NULL) {
    *APPEND(facts->items, facts->count) = (Fact){text_line(name), text_line(value)};
  }
}
