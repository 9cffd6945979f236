/* An overview as sentences and grids. */

#include "report/captions.h"
#include "report/figure.h"
#include "report/overview.h"
#include "report/verdict.h"
#include "support/lists.h"
#include "support/names.h"

#include <math.h>

static void add_ratio(Grid *grid, double value) {
  g_ptr_array_add(grid->cells, g_strdup(isnan(value) ? "-" : ratio_format(value).text));
}

static void add_standing(Grid *grid, const ContenderSummary *standing, bool against_peers) {
  g_ptr_array_add(grid->cells, g_strdup(standing->contender));
  if (against_peers) {
    add_ratio(grid, standing->peer_mean);
    add_ratio(grid, standing->peer_nine_in_ten);
    g_ptr_array_add(grid->cells, g_strconcat(ratio_format(standing->peer_worst).text, " in ",
                                             standing->worst_table->workload, NULL));
  } else {
    g_ptr_array_add(grid->cells, standing->failures > 0
                                     ? g_strdup_printf("failed in %zu", standing->failures)
                                     : g_strdup_printf("%zu", standing->firsts));
    add_ratio(grid, standing->ratio);
  }
  if (grid->cells->len % grid->columns != 0) {
    add_ratio(grid, against_peers ? standing->peer_memory : standing->memory);
  }
}

Grid group_grid(const TableGroup *group, bool against_peers) {
  Formatted label = figure_label(group->figure);
  const char *memory = figure_is_size(group->figure) ? NULL : "Peak memory";
  const char *means[] = {"Contender", "Best in", label.text, memory, NULL};
  const char *spreads[] = {"Contender", "Mean", "9 in 10 within", "Worst", memory, NULL};
  Grid grid = {.cells = g_ptr_array_new_with_free_func(g_free)};
  grid.caption = against_peers
                     ? g_strconcat(label.text, " against each workload's best other contender",
                                   memory ? ", and memory against its smallest" : "", NULL)
                     : g_strdup_printf("Against %s, in the geometric mean of %u workloads%s",
                                       group->baseline->contender, group->tables->len,
                                       group->load > 0 ? " under load" : "");
  for (const char **heading = against_peers ? spreads : means; *heading != NULL; heading++) {
    g_ptr_array_add(grid.cells, g_strdup(*heading));
  }
  grid.columns = grid.cells->len;
  for (size_t i = 0; i < group->standing_count; i++) {
    if (!against_peers || group->standings[i].failures == 0) {
      add_standing(&grid, &group->standings[i], against_peers);
    }
  }
  return grid;
}

void grid_clear(Grid *grid) {
  g_free(grid->caption);
  g_ptr_array_unref(grid->cells);
}

/* The lowest in the deciding figure or in memory, apart from `except`. */
static const ContenderSummary *lowest(const TableGroup *group, bool in_memory,
                                      const ContenderSummary *except) {
  const ContenderSummary *best = NULL;
  for (const ContenderSummary *each = group->standings;
       each < group->standings + group->standing_count; each++) {
    if (each != except && each->failures == 0 &&
        (best == NULL || (in_memory ? each->memory < best->memory : each->ratio < best->ratio))) {
      best = each;
    }
  }
  return best;
}

static void append_caveats(GString *text, const TableGroup *group) {
  enum { LONGEST_LIST = 5 };
  g_autoptr(GPtrArray) failed = g_ptr_array_new();
  for (size_t i = 0; i < group->standing_count; i++) {
    if (group->standings[i].failures > 0) {
      names_add(failed, group->standings[i].contender);
    }
  }
  if (failed->len > 0) {
    g_autofree char *list = names_list(failed, "and", LONGEST_LIST);
    g_string_append_printf(text, " %s failed in some, and %s left out.", list,
                           failed->len == 1 ? "is" : "are");
  }
  bool one_round = true;
  FOR_EACH(const ResultTable, table, group->tables) {
    one_round &= !table->repeatable && row_rounds(table_baseline(table)) == 1;
  }
  g_string_append(text, one_round ? " One round is too few to tell this from chance." : "");
}

char *group_sentence(const TableGroup *group) {
  /* A library that is compared with itself differs by about this much in a mean. */
  const double least_lead = 0.97;
  const ContenderSummary *leader = lowest(group, false, NULL), *next = lowest(group, false, leader);
  const ContenderSummary *small = lowest(group, true, leader);
  Formatted noun = figure_noun(group->figure);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "In the mean of %u workloads%s, %s ", group->tables->len,
                  group->load > 0 ? " under load" : "", leader->contender);
  if (leader->ratio / next->ratio > least_lead) {
    g_string_append_printf(text, "and %s are level in %s, and none does better.", next->contender,
                           noun.text);
  } else {
    g_string_append_printf(text, "is ahead: it takes %s %s, the next best.",
                           describe_ratio(leader->ratio / next->ratio, noun.text, true).text,
                           next->contender);
  }
  if (!figure_is_size(group->figure)) {
    g_string_append_printf(text, " %s takes %s %s, the %ssmallest.", leader->contender,
                           describe_ratio(leader->memory / small->memory, "memory", true).text,
                           small->contender, leader->memory < small->memory ? "next " : "");
  }
  append_caveats(text, group);
  return g_string_free(text, FALSE);
}

char *wins_sentence(const Results *results) {
  g_autoptr(GPtrArray) winners = g_ptr_array_new();
  g_autofree size_t *wins = g_new0(size_t, results->table_count);
  size_t undecided = 0;
  FOR_EACH_TABLE(table, results) {
    g_auto(Verdict) verdict = table_verdict(table);
    if (verdict.winner != NULL) {
      g_autofree char *name =
          g_strconcat(verdict.winner->contender, row_mark(verdict.winner), NULL);
      wins[names_add(winners, name)]++;
    }
    undecided += verdict.winner == NULL;
  }
  g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < winners->len; i++) {
    g_ptr_array_add(parts, g_strdup_printf("%s wins %zu", (char *)winners->pdata[i], wins[i]));
  }
  if (undecided > 0) {
    g_ptr_array_add(parts, g_strdup_printf("%zu %s no clear winner", undecided,
                                           undecided == 1 ? "has" : "have"));
  }
  g_autofree char *list = names_list(parts, "and", G_MAXUINT);
  return g_strdup_printf("Of these %zu comparisons, %s.", results->table_count, list);
}
