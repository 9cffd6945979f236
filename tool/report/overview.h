/* What many tables come to together: means over the workloads, and the spread among them. */
#pragma once

#include "measure/results.h"

#include <glib.h>

/* A contender's record in a group. If it failed in any table, its numbers are NAN. */
typedef struct ContenderSummary {
  const char *contender;
  size_t failures;
  size_t firsts; /* tables in which no other was ahead of it */
  /* Geometric means against the baseline: of the deciding figure, wall time and peak memory. */
  double ratio, time, memory;

  /* Against its best peer, which in each table is the best of the other contenders there. */
  double peer_mean, peer_median, peer_nine_in_ten, peer_worst;
  double peer_memory; /* the geometric mean, against the smallest of the others */
  const ResultTable *worst_table;
} ContenderSummary;

/* Two or more tables with the same deciding figure and load, and two or more real contenders. */
typedef struct TableGroup {
  const char *figure;
  unsigned load;
  GPtrArray *tables;
  ContenderSummary *standings; /* for the contenders that all the tables have */
  size_t standing_count;
  const ContenderSummary *baseline; /* the first that never failed */
} TableGroup;

/* An array that owns its TableGroups. Those that are judged by time come first, and a table is in
 * at most one. */
GPtrArray *overview_of(const Results *results);

/* Figures as text in rows and columns, which each format then lays out in its own way. */
typedef struct Grid {
  char *caption;
  guint columns;
  GPtrArray *cells; /* row by row, the headings first; the first column names the contenders */
} Grid;

void grid_clear(Grid *grid);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_clear)

/* The means against the baseline, or else the spread against each workload's best peer. */
Grid group_grid(const TableGroup *group, bool against_peers);

/* Who is ahead, by how much, and at what price in memory. The caller frees it. */
char *group_sentence(const TableGroup *group);

/* For tables that have no means: how many each contender won. The caller frees it. */
char *wins_sentence(const Results *results);
