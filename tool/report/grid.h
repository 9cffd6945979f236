/* A group's figures as text in rows and columns, which each format then lays out in its own way. */
#pragma once

#include "report/overview.h"
#include "support/words.h"

typedef struct Grid {
  char *caption;
  size_t columns;
  Words cells; /* row by row, the headings first; the first column names the contenders */
} Grid;

enum { GRIDS_IN_A_GROUP = 2 };

/* The means against the baseline, and the spread against each workload's best peer. */
void grids_of_group(const TableGroup *group, Grid grids[GRIDS_IN_A_GROUP]);
void grid_free(Grid *grid);
