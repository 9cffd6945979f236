/* What a comparison found: the raw samples, from which every report is worked out. Whatever goes by
 * name is kept as the JSON has it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* A figure's name ends in its unit: _s, _bytes, _ratio, or none for a count. Every run has these.
 */
#define WALL_TIME "wall_s"
#define PEAK_MEMORY "peak_rss_bytes"

/* A server's. */
#define MEMORY_AFTER_CLIENT "rss_after_client_bytes"

/* Which way a figure is better. For every figure but the user's metrics, less is. */
typedef enum Direction { DIRECTION_UNKNOWN, LESS_IS_BETTER, MORE_IS_BETTER } Direction;

/* As the JSON has them, and then NULL. */
extern const char *const direction_names[];

/* One run: an object of figures, and its "round". The runs of one round were made close together,
 * so they are compared in pairs. */
typedef json_t Measurement;

typedef struct Row {
  char *contender;
  char *error;     /* why it failed, or NULL; a row with an error has no samples */
  char *note;      /* something to know when reading its figures, or NULL */
  char *use;       /* the line to paste, or NULL */
  bool model;      /* its time and resident memory are those of a simulation, and cannot win */
  json_t *samples; /* Measurements, in order of round */
  json_t *points;  /* pairs of seconds and resident bytes, in a typical run */
} Row;

typedef struct ResultTable {
  char *workload;
  char *settings;       /* what the user changed in a built-in workload, or NULL */
  const char *headline; /* the figure to judge by, or NULL for time and memory */
  bool repeatable;      /* the headline is the same in every run, so one is enough */
  unsigned load;        /* busy processes in the background */
  char *client;         /* the command that loaded the server, or NULL if there was no server */
  bool brief;           /* one of many alike, so a terminal shows only their summary */
  json_t *metrics;      /* those of --metric, each with the name of its direction; or NULL */
  Row *rows;            /* the first that has samples is the baseline */
  size_t row_count;
} ResultTable;

typedef struct Results {
  char *date;
  json_t *machine, *libraries; /* objects of strings: facts, and versions */
  bool interrupted;
  ResultTable *tables;
  size_t table_count;
} Results;

/* NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared can have none. */
#define FOR_EACH_TABLE(table, results)                                                             \
  for (const ResultTable *table = (results)->tables;                                               \
       (table) < (results)->tables + (results)->table_count; (table)++)
#define FOR_EACH_ROW(row, table)                                                                   \
  for (const Row *row = (table)->rows; (row) < (table)->rows + (table)->row_count; (row)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Both return a copy's address, which is valid until the next call. */
ResultTable *results_add_table(Results *results, ResultTable table);
Row *table_add_row(ResultTable *table, Row row);

/* Whether `name` can name a figure: lower-case letters, digits and '_', and not a reserved word. */
bool figure_name_is_valid(const char *name);

/* Whether a figure can have this value: a bound keeps all arithmetic on figures finite. */
bool figure_value_is_valid(double value);

/* An integer where the value is whole, and null where it is no number. */
json_t *figure_json(double value);

/* NAN if the sample lacks it. */
double sample_get(const Measurement *sample, const char *name);
void sample_set(Measurement *sample, const char *name, double value);

static inline size_t row_rounds(const Row *row) {
  return json_array_size(row->samples);
}

/* Forgets the samples after the first `rounds`. */
void row_truncate(Row *row, size_t rounds);

/* NULL if no row has samples. */
const Row *table_baseline(const ResultTable *table);

/* The measured rows that are simulations, or those that are not. */
size_t table_measured_count(const ResultTable *table, bool models);
bool table_has_failures(const ResultTable *table);

/* Whether it is a simulation that is only there for reference. One can win on a workload's own
 * figure alone, and only for lack of real rivals. */
bool row_is_aside(const ResultTable *table, const Row *row);
bool table_has_rows_aside(const ResultTable *table);

Direction table_direction(const ResultTable *table, const char *figure);

/* The figure that decides: the headline, the first metric that has a direction, or wall time. */
const char *table_deciding_figure(const ResultTable *table);

/* Makes both printable. */
void facts_add(json_t *facts, const char *name, const char *value);
