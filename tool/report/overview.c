#include "report/overview.h"

#include "measure/statistics.h"
#include "support/lists.h"

#include <math.h>

static const Row *find_row(const ResultTable *table, const char *contender) {
  FOR_EACH_ROW(row, table) {
    if (!row->model && g_str_equal(row->contender, contender)) {
      return row;
    }
  }
  return NULL;
}

/* A mean of ratios needs figures above zero, and tables that an interruption did not cut short. */
static bool can_be_averaged(const ResultTable *table) {
  size_t measured = 0;
  FOR_EACH_ROW(row, table) {
    if (row_rounds(row) > 0 && !row->model) {
      if (!(summarize(row, table_deciding_figure(table)).least > 0 &&
            summarize(row, PEAK_MEMORY).least > 0)) {
        return false;
      }
      measured++;
    }
  }
  return measured >= 2;
}

static bool is_like(const ResultTable *table, const ResultTable *pattern) {
  bool like = table->load == pattern->load &&
              g_str_equal(table_deciding_figure(table), table_deciding_figure(pattern));
  for (size_t i = 0; like && i < pattern->row_count; i++) {
    like = pattern->rows[i].model || find_row(table, pattern->rows[i].contender) != NULL;
  }
  return like;
}

/* A line for each table, of what each contender cost against the baseline in the same rounds. */
static double *list_costs(const TableGroup *group, const char *figure) {
  double *costs = g_new0(double, group->tables->len * group->standing_count);
  double *next = costs;
  FOR_EACH(const ResultTable, table, group->tables) {
    const Row *baseline = find_row(table, group->baseline->contender);
    for (size_t j = 0; j < group->standing_count; j++) {
      const Row *row = find_row(table, group->standings[j].contender);
      *next++ = compare_costs(table, row, baseline, figure).value;
    }
  }
  return costs;
}

/* The lowest but the one at `own`. A contender that failed has NAN, which fmin passes over. */
static double lowest_other(const double *costs, size_t count, size_t own) {
  double lowest = NAN;
  for (size_t i = 0; i < count; i++) {
    lowest = i != own ? fmin(lowest, costs[i]) : lowest;
  }
  return lowest;
}

/* Each of the arrays has a line for each table, with an entry for each contender. */
static void fill_standing(TableGroup *group, size_t own, const double *costs, const double *times,
                          const double *sizes) {
  ContenderSummary *standing = &group->standings[own];
  size_t width = group->standing_count, count = group->tables->len;
  g_autofree double *to_peer = g_new0(double, count);
  double power = 1 / (double)count;
  standing->ratio = standing->time = standing->memory = standing->peer_mean =
      standing->peer_memory = 1;
  for (size_t i = 0; i < count; i++, costs += width, times += width, sizes += width) {
    to_peer[i] = costs[own] / lowest_other(costs, width, own);
    standing->ratio *= pow(costs[own], power);
    standing->time *= pow(times[own], power);
    standing->memory *= pow(sizes[own], power);
    standing->peer_mean *= pow(to_peer[i], power);
    standing->peer_memory *= pow(sizes[own] / lowest_other(sizes, width, own), power);
    standing->firsts += to_peer[i] <= 1;
    if (i == 0 || to_peer[i] > standing->peer_worst) {
      standing->peer_worst = to_peer[i];
      standing->worst_table = group->tables->pdata[i];
    }
  }
  sort_ascending(to_peer, count);
  bool whole = !isnan(standing->peer_mean);
  standing->peer_median = whole ? quantile(to_peer, count, 0.5) : NAN;
  standing->peer_nine_in_ten = whole ? to_peer[(count * 9 + 9) / 10 - 1] : NAN;
  standing->peer_worst = whole ? standing->peer_worst : NAN;
}

/* False unless two contenders were measured in all the tables. */
static bool fill_group(TableGroup *group, const ResultTable *pattern) {
  group->standings = g_new0(ContenderSummary, pattern->row_count);
  FOR_EACH_ROW(row, pattern) {
    if (!row->model) {
      group->standings[group->standing_count++].contender = row->contender;
    }
  }
  size_t width = group->standing_count, whole = 0;
  for (size_t i = width; i-- > 0;) {
    ContenderSummary *standing = &group->standings[i];
    for (size_t j = 0; j < group->tables->len; j++) {
      standing->failures += row_rounds(find_row(group->tables->pdata[j], standing->contender)) == 0;
    }
    whole += standing->failures == 0;
    group->baseline = standing->failures == 0 ? standing : group->baseline;
  }
  if (whole < 2) {
    return false;
  }
  g_autofree double *costs = list_costs(group, group->figure);
  g_autofree double *times = list_costs(group, WALL_TIME);
  g_autofree double *sizes = list_costs(group, PEAK_MEMORY);
  for (size_t i = 0; i < width; i++) {
    fill_standing(group, i, costs, times, sizes);
  }
  return true;
}

/* Those about time lead. Then fewer rows come first, since they are a pattern for more tables. */
static int by_claim_to_lead(const void *a, const void *b) {
  const ResultTable *first = *(const ResultTable *const *)a,
                    *second = *(const ResultTable *const *)b;
  if ((first->headline == NULL) != (second->headline == NULL)) {
    return first->headline == NULL ? -1 : 1;
  }
  if (first->row_count != second->row_count) {
    return first->row_count < second->row_count ? -1 : 1;
  }
  return (first > second) - (first < second);
}

static void free_group(void *item) {
  TableGroup *group = item;
  g_ptr_array_unref(group->tables);
  g_free(group->standings);
  g_free(group);
}

GPtrArray *overview_of(const Results *results) {
  g_autoptr(GPtrArray) waiting = g_ptr_array_new();
  FOR_EACH_TABLE(table, results) {
    if (can_be_averaged(table)) {
      g_ptr_array_add(waiting, (void *)table);
    }
  }
  g_ptr_array_sort(waiting, by_claim_to_lead);
  GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
  for (guint i = 0; i < waiting->len; i++) {
    const ResultTable *pattern = waiting->pdata[i];
    if (pattern == NULL) {
      continue;
    }
    TableGroup *group = g_new(TableGroup, 1);
    *group =
        (TableGroup){table_deciding_figure(pattern), pattern->load, .tables = g_ptr_array_new()};
    for (guint j = i; j < waiting->len; j++) {
      if (waiting->pdata[j] != NULL && is_like(waiting->pdata[j], pattern)) {
        g_ptr_array_add(group->tables, g_steal_pointer(&waiting->pdata[j]));
      }
    }
    if (group->tables->len >= 2 && fill_group(group, pattern)) {
      g_ptr_array_add(groups, group);
    } else {
      free_group(group);
    }
  }
  return groups;
}
