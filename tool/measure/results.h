/* What a comparison found: the raw samples, from which every report is worked out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The figures that every run has. */
#define WALL_TIME "wall_s"
#define PEAK_MEMORY "peak_rss_bytes"

/* A server's. */
#define MEMORY_AFTER_CLIENT "rss_after_client_bytes"

/* Which way a figure is better. For every figure but the user's metrics, less is. */
typedef enum Direction { DIRECTION_UNKNOWN, LESS_IS_BETTER, MORE_IS_BETTER } Direction;

/* As the JSON has them. */
extern const char *const direction_names[MORE_IS_BETTER + 1];

/* A figure that the user asked for with --metric. */
typedef struct MetricName {
  char *name;
  Direction direction;
} MetricName;

typedef struct Figure {
  char *name; /* its end gives the unit: _s, _bytes, _ratio, or none for a count */
  double value;
} Figure;

/* One run. */
typedef struct Measurement {
  unsigned round; /* runs of one round were made close together, so they are compared in pairs */
  Figure *figures;
  size_t figure_count;
} Measurement;

typedef struct MemoryPoint {
  double seconds;
  double resident_bytes;
} MemoryPoint;

typedef struct Row {
  char *contender;
  char *error;          /* why it failed, or NULL; a row with an error has no samples */
  char *note;           /* something to know when reading its figures, or NULL */
  char *use;            /* the line to paste, or NULL */
  bool model;           /* its time and resident memory are those of a simulation, and cannot win */
  Measurement *samples; /* in order of round */
  size_t sample_count;
  MemoryPoint *points; /* memory over time, in a typical run */
  size_t point_count;
} Row;

typedef struct ResultTable {
  char *workload;
  char *settings;  /* what the user changed in a built-in workload, or NULL */
  char *headline;  /* the figure to judge by, or NULL for time and memory */
  bool repeatable; /* the headline is the same in every run */
  unsigned load;   /* busy processes in the background */
  char *client;    /* the command that loaded the server, or NULL if there was no server */
  bool brief;      /* one of many alike, so a terminal shows only their summary */
  MetricName *metrics;
  size_t metric_count;
  Row *rows;
  size_t row_count;
} ResultTable;

/* A fact about the machine or about a library. */
typedef struct Fact {
  char *name;
  char *value;
} Fact;

typedef struct Facts {
  Fact *items;
  size_t count;
} Facts;

typedef struct Results {
  char *date;
  Facts machine;
  Facts libraries; /* names and versions */
  bool interrupted;
  ResultTable *tables;
  size_t table_count;
} Results;

/* Whether `name` can name a figure: lower-case letters, digits and '_', and not a reserved word. */
bool figure_name_is_valid(const char *name);

/* Whether a figure can have this value: a bound keeps all arithmetic on figures finite. */
bool figure_value_is_valid(double value);

/* NAN if the sample lacks it. */
double sample_get(const Measurement *sample, const char *name);
void sample_set(Measurement *sample, const char *name, double value);
void sample_free(Measurement *sample);

/* Forgets the samples of `round` and later. */
void row_truncate(Row *row, unsigned round);

/* The first row that has samples, or NULL. */
const Row *table_baseline(const ResultTable *table);

/* The measured rows that are simulations, and those that are not. */
size_t table_model_count(const ResultTable *table);
size_t table_real_count(const ResultTable *table);
bool table_has_failures(const ResultTable *table);

Direction table_direction(const ResultTable *table, const char *figure);

/* The figure that decides: the headline, the first metric that has a direction, or wall time. */
const char *table_deciding_figure(const ResultTable *table);

/* Does nothing if the name is already there. */
void facts_add(Facts *facts, const char *name, const char *value);
/* NULL if it is not there. */
const char *facts_get(const Facts *facts, const char *name);
