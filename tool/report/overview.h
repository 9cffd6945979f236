/* What many tables come to together: means over the workloads, and the spread among them. */
#pragma once

#include "measure/results.h"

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
  const ResultTable **tables;
  size_t table_count;
  ContenderSummary *standings; /* for the contenders that all the tables have */
  size_t standing_count;
  const ContenderSummary *baseline; /* the first that never failed */
} TableGroup;

/* The groups that are judged by time come first. A table is in at most one. */
typedef struct Overview {
  TableGroup *groups;
  size_t count;
} Overview;

Overview overview_of(const Results *results);
void overview_free(Overview *overview);

/* Who is ahead, by how much, and at what price in memory. The caller frees it. */
char *group_sentence(const TableGroup *group);

/* For tables that have no means: how many each contender won. The caller frees it. */
char *wins_sentence(const Results *results);
