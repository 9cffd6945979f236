#include "report/overview.h"

#include "report/captions.h"
#include "report/figure.h"
#include "report/verdict.h"
#include "support/memory.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Of names in a sentence. */
enum { LONGEST_LIST = 5 };

static const Row *find_row(const ResultTable *table, const char *contender) {
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (!row->model && strcmp(row->contender, contender) == 0) {
      return row;
    }
  }
  return NULL;
}

/* A mean of ratios needs figures above zero, and tables that an interruption did not cut short. */
static bool can_be_averaged(const ResultTable *table) {
  size_t measured = 0;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->sample_count > 0 && !row->model) {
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
              strcmp(table_deciding_figure(table), table_deciding_figure(pattern)) == 0;
  for (size_t i = 0; like && i < pattern->row_count; i++) {
    like = pattern->rows[i].model || find_row(table, pattern->rows[i].contender) != NULL;
  }
  return like;
}

/* A line for each table, of what each contender cost against the baseline in the same rounds. */
static double *list_costs(const TableGroup *group, const char *figure) {
  double *costs = must_allocate(group->table_count * group->standing_count, sizeof *costs);
  double *next = costs;
  for (size_t i = 0; i < group->table_count; i++) {
    const ResultTable *table = group->tables[i];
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
  size_t width = group->standing_count, count = group->table_count;
  double *to_peer = must_allocate(count, sizeof *to_peer);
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
      standing->worst_table = group->tables[i];
    }
  }
  sort_ascending(to_peer, count);
  bool whole = !isnan(standing->peer_mean);
  standing->peer_median = whole ? quantile(to_peer, count, 0.5) : NAN;
  standing->peer_nine_in_ten = whole ? to_peer[(count * 9 + 9) / 10 - 1] : NAN;
  standing->peer_worst = whole ? standing->peer_worst : NAN;
  free(to_peer);
}

/* False unless two contenders were measured in all the tables. */
static bool fill_group(TableGroup *group, const ResultTable *pattern) {
  for (const Row *row = pattern->rows; row < pattern->rows + pattern->row_count; row++) {
    if (!row->model) {
      APPEND(group->standings, group->standing_count)->contender = row->contender;
    }
  }
  size_t width = group->standing_count, whole = 0;
  for (size_t i = width; i-- > 0;) {
    ContenderSummary *standing = &group->standings[i];
    for (size_t j = 0; j < group->table_count; j++) {
      standing->failures += find_row(group->tables[j], standing->contender)->sample_count == 0;
    }
    whole += standing->failures == 0;
    group->baseline = standing->failures == 0 ? standing : group->baseline;
  }
  if (whole < 2) {
    return false;
  }
  double *costs = list_costs(group, group->figure), *times = list_costs(group, WALL_TIME);
  double *sizes = list_costs(group, PEAK_MEMORY);
  for (size_t i = 0; i < width; i++) {
    fill_standing(group, i, costs, times, sizes);
  }
  free(costs);
  free(times);
  free(sizes);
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

static void free_group(TableGroup *group) {
  free(group->tables);
  free(group->standings);
}

Overview overview_of(const Results *results) {
  const ResultTable **waiting = NULL;
  size_t count = 0;
  for (const ResultTable *table = results->tables; table < results->tables + results->table_count;
       table++) {

    if (can_be_averaged(table)) {
      *APPEND(waiting, count) = table;
    }
  }
  Overview overview = {0};
  if (count == 0) {
    return overview;
  }
  qsort(waiting, count, sizeof *waiting, by_claim_to_lead);
  for (size_t i = 0; i < count; i++) {
    const ResultTable *pattern = waiting[i];
    if (pattern == NULL) {
      continue;
    }
    TableGroup group = {.figure = table_deciding_figure(pattern), .load = pattern->load};
    for (size_t j = i; j < count; j++) {
      if (waiting[j] != NULL && is_like(waiting[j], pattern)) {
        *APPEND(group.tables, group.table_count) = waiting[j];
        waiting[j] = NULL;
      }
    }
    if (group.table_count >= 2 && fill_group(&group, pattern)) {
      *APPEND(overview.groups, overview.count) = group;
    } else {
      free_group(&group);
    }
  }
  free(waiting);
  return overview;
}

void overview_free(Overview *overview) {
  for (size_t i = 0; i < overview->count; i++) {
    free_group(&overview->groups[i]);
  }
  free(overview->groups);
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

static bool has_too_few_rounds(const TableGroup *group) {
  for (size_t i = 0; i < group->table_count; i++) {
    if (group->tables[i]->repeatable || table_baseline(group->tables[i])->sample_count > 1) {
      return false;
    }
  }
  return true;
}

/* " a and b failed in some, and are left out.", or nothing. */
static char *describe_failures(const TableGroup *group) {
  Words names = {0};
  for (size_t i = 0; i < group->standing_count; i++) {
    if (group->standings[i].failures > 0) {
      words_add(&names, group->standings[i].contender);
    }
  }
  char *list = words_list(&names, "and", LONGEST_LIST);
  char *text = names.count == 0 ? must_copy("")
                                : must_format(" %s failed in some, and %s left out.", list,
                                              names.count == 1 ? "is" : "are");
  free(list);
  words_free(&names);
  return text;
}

char *group_sentence(const TableGroup *group) {
  /* A library that is compared with itself differs by about this much in a mean. */
  const double least_lead = 0.97;
  const ContenderSummary *leader = lowest(group, false, NULL), *next = lowest(group, false, leader);
  const ContenderSummary *small = lowest(group, true, leader);
  Formatted noun = figure_noun(group->figure);
  char *lead = leader->ratio / next->ratio > least_lead
                   ? must_format("%s and %s are level in %s, and none does better",
                                 leader->contender, next->contender, noun.text)
                   : must_format("%s is ahead: it takes %s %s, the next best", leader->contender,
                                 describe_ratio(leader->ratio / next->ratio, noun.text, true).text,
                                 next->contender);
  char *price =
      figure_is_size(group->figure)
          ? must_copy("")
          : must_format(" %s takes %s %s, the %ssmallest.", leader->contender,
                        describe_ratio(leader->memory / small->memory, "memory", true).text,
                        small->contender, leader->memory < small->memory ? "next " : "");
  char *failures = describe_failures(group);
  char *sentence = must_format(
      "In the mean of %zu workloads%s, %s.%s%s%s", group->table_count,
      group->load > 0 ? " under load" : "", lead, price, failures,
      has_too_few_rounds(group) ? " One round is too few to tell this from chance." : "");
  free(failures);
  free(lead);
  free(price);
  return sentence;
}

char *wins_sentence(const Results *results) {
  Words winners = {0}, parts = {0};
  size_t *wins = must_allocate(results->table_count, sizeof *wins), undecided = 0;
  for (size_t i = 0; i < results->table_count; i++) {
    Verdict verdict = table_verdict(&results->tables[i]);
    if (verdict.winner != NULL) {
      char *name = must_format("%s%s", verdict.winner->contender, row_mark(verdict.winner));
      words_add_new(&winners, name);
      wins[words_find(&winners, name)]++;
      free(name);
    }
    undecided += verdict.winner == NULL;
    free(verdict.sentence);
  }
  for (size_t i = 0; i < winners.count + (undecided > 0); i++) {
    char *part = i < winners.count ? must_format("%s wins %zu", winners.items[i], wins[i])
                                   : must_format("%zu %s no clear winner", undecided,
                                                 undecided == 1 ? "has" : "have");
    words_add(&parts, part);
    free(part);
  }
  char *list = words_list(&parts, "and", SIZE_MAX);
  char *sentence = must_format("Of these %zu comparisons, %s.", results->table_count, list);
  free(list);
  free(wins);
  words_free(&parts);
  words_free(&winners);
  return sentence;
}
