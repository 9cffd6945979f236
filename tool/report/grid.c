#include "report/grid.h"

#include "report/figure.h"
#include "support/memory.h"

#include <math.h>
#include <stdlib.h>

static void add_owned(Grid *grid, char *text) {
  words_add(&grid->cells, text);
  free(text);
}

static void add_ratio(Grid *grid, double value) {
  words_add(&grid->cells, isnan(value) ? "-" : ratio_format(&(Ratio){.value = value}).text);
}

static void add_headings(Grid *grid, const TableGroup *group, char *const *headings) {
  words_add(&grid->cells, "Contender");
  words_add_all(&grid->cells, headings);
  if (!figure_is_size(group->figure)) {
    words_add(&grid->cells, "Peak memory");
  }
  grid->columns = grid->cells.count;
}

static void add_means(Grid *grid, const TableGroup *group, const ContenderSummary *standing) {
  words_add(&grid->cells, standing->contender);
  add_owned(grid, standing->failures > 0 ? must_format("failed in %zu", standing->failures)
                                         : must_format("%zu", standing->firsts));
  add_ratio(grid, standing->ratio);
  if (!figure_is_size(group->figure)) {
    add_ratio(grid, standing->memory);
  }
}

static void add_spread(Grid *grid, const TableGroup *group, const ContenderSummary *standing) {
  words_add(&grid->cells, standing->contender);
  add_ratio(grid, standing->peer_mean);
  add_ratio(grid, standing->peer_nine_in_ten);
  add_owned(grid,
            must_format("%s in %s", ratio_format(&(Ratio){.value = standing->peer_worst}).text,
                        standing->worst_table->workload));
  if (!figure_is_size(group->figure)) {
    add_ratio(grid, standing->peer_memory);
  }
}

void grids_of_group(const TableGroup *group, Grid grids[GRIDS_IN_A_GROUP]) {
  Formatted label = figure_label(group->figure);
  grids[0] = (Grid){.caption = must_format("Against %s, in the geometric mean of %zu workloads%s",
                                           group->baseline->contender, group->table_count,
                                           group->load > 0 ? " under load" : "")};
  grids[1] = (Grid){.caption = must_format(
                        "%s against each workload's best other contender%s", label.text,
                        figure_is_size(group->figure) ? "" : ", and memory against its smallest")};
  add_headings(&grids[0], group, (char *[]){"Best in", label.text, NULL});
  add_headings(&grids[1], group, (char *[]){"Mean", "9 in 10 within", "Worst", NULL});
  for (size_t i = 0; i < group->standing_count; i++) {
    add_means(&grids[0], group, &group->standings[i]);
    if (group->standings[i].failures == 0) {
      add_spread(&grids[1], group, &group->standings[i]);
    }
  }
}

void grid_free(Grid *grid) {
  free(grid->caption);
  words_free(&grid->cells);
}
