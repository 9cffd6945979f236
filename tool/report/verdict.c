#include "report/verdict.h"

#include "report/figure.h"
#include "support/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A row that seems worse by more than this is not called "no worse", however noisy its runs. */
static const double NO_WORSE_RATIO = 1.05;

/* Under this many rounds, only a gross difference can be clear. */
enum { FEW_ROUNDS = 5 };

/* A table is judged by its first figure; the second breaks ties. */
typedef struct Criteria {
  const ResultTable *table;
  const Row *baseline;
  const char *first, *second;
} Criteria;

static bool is_no_worse_in(const ResultTable *table, const Row *row, const Row *baseline,
                           const char *figure) {
  Ratio ratio = compare_rows(table, row, baseline, figure);
  return ratio.difference != DIFFERENCE_HIGHER &&
         ratio.value <= (ratio.difference == DIFFERENCE_UNKNOWN ? 1 : NO_WORSE_RATIO);
}

static bool is_real(const Row *row) {
  return row->sample_count > 0 && !row->model;
}

bool row_is_no_worse(const ResultTable *table, const Row *row) {
  const Row *baseline = table_baseline(table);
  return !table->repeatable && is_real(row) && row != baseline && is_real(baseline) &&
         is_no_worse_in(table, row, baseline, WALL_TIME) &&
         is_no_worse_in(table, row, baseline, PEAK_MEMORY);
}

bool row_is_on_frontier(const ResultTable *table, const Row *row) {
  double time = summarize(row, WALL_TIME).median, memory = summarize(row, PEAK_MEMORY).median;
  for (const Row *other = table->rows; other < table->rows + table->row_count; other++) {
    double other_time = summarize(other, WALL_TIME).median;
    double other_memory = summarize(other, PEAK_MEMORY).median;
    if (is_real(other) && other_time <= time && other_memory <= memory &&
        (other_time < time || other_memory < memory)) {
      return false;
    }
  }
  return is_real(row);
}

static bool can_win(const Criteria *criteria, const Row *row) {
  return (!row->model || criteria->table->headline != NULL) &&
         summarize(row, criteria->first).count > 0;
}

static Difference difference(const Criteria *criteria, const Row *row, const Row *other,
                             const char *figure) {
  return compare_rows(criteria->table, row, other, figure).difference;
}

/* Whether `row` could take the leader's place: as good in the first figure, and like the leader
 * clearly ahead of the baseline there. */
static bool keeps_up(const Criteria *criteria, const Row *row, const Row *leader) {
  return is_no_worse_in(criteria->table, row, leader, criteria->first) &&
         (leader == criteria->baseline ||
          difference(criteria, row, criteria->baseline, criteria->first) == DIFFERENCE_LOWER);
}

/* Of the rows that are clearly below `rival` in `figure`, the lowest. */
static const Row *best_against(const Criteria *criteria, const Row *rival, const char *figure,
                               bool must_keep_up) {
  const ResultTable *table = criteria->table;
  const Row *best = NULL;
  double lowest = INFINITY;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    Ratio ratio = compare_rows(table, row, rival, figure);
    if (can_win(criteria, row) && ratio.difference == DIFFERENCE_LOWER && ratio.value < lowest &&
        (!must_keep_up || keeps_up(criteria, row, rival))) {
      best = row;
      lowest = ratio.value;
    }
  }
  return best;
}

/* The leader in the first figure, unless another is as good in that and better in the second. */
static const Row *find_winner(const Criteria *criteria) {
  const Row *leader = best_against(criteria, criteria->baseline, criteria->first, false);
  leader = leader != NULL ? leader : criteria->baseline;
  const Row *leaner =
      criteria->second != NULL ? best_against(criteria, leader, criteria->second, true) : NULL;
  return leaner != NULL ? leaner : leader;
}

/* The other rows that have no clear difference from `row`, in the first figure or in both. */
static Words find_equals(const Criteria *criteria, const Row *row, bool in_both) {
  const ResultTable *table = criteria->table;
  Words names = {0};
  for (const Row *other = table->rows; other < table->rows + table->row_count; other++) {
    if (other != row && can_win(criteria, other) &&
        difference(criteria, other, row, criteria->first) == DIFFERENCE_UNCLEAR &&
        (!in_both || criteria->second == NULL ||
         difference(criteria, other, row, criteria->second) == DIFFERENCE_UNCLEAR)) {
      words_add(&names, other->contender);
    }
  }
  return names;
}

/* "a", "a or b", "a, b or c"; a long list is only counted. Frees the list. */
static char *list_names(Words names) {
  enum { LONGEST_LIST = 3 };
  char *text;
  if (names.count > LONGEST_LIST) {
    text = must_format("%zu others", names.count);
  } else if (names.count > 1) {
    char *most = words_join(&(Words){names.items, names.count - 1}, ", ");
    text = must_format("%s or %s", most, names.items[names.count - 1]);
    free(most);
  } else {
    text = words_join(&names, "");
  }
  words_free(&names);
  return text;
}

/* "time", "memory", "heap growth" */
static Formatted noun(const Criteria *criteria, const char *figure) {
  if (criteria->table->headline == NULL) {
    return figure == criteria->first ? (Formatted){"time"} : (Formatted){"memory"};
  }
  Formatted label = figure_label(figure);
  if (islower((unsigned char)label.text[1])) {
    label.text[0] = (char)tolower((unsigned char)label.text[0]);
  }
  return label;
}

/* "38% less time", "2.5 times the memory" */
static void describe(FILE *out, const Criteria *criteria, const Row *row, const char *figure) {
  Ratio ratio = compare_rows(criteria->table, row, criteria->baseline, figure);
  Formatted what = noun(criteria, figure);
  if (ratio.difference != DIFFERENCE_LOWER && ratio.difference != DIFFERENCE_HIGHER) {
    fprintf(out, "no clear change in %s", what.text);
  } else if (ratio.value >= 2) {
    fprintf(out, "%.1f times the %s", ratio.value, what.text);
  } else {
    double percent = 100 * fabs(ratio.value - 1);
    fprintf(out, "%.*f%% %s %s", percent > 99 && ratio.value < 1, percent,
            ratio.value < 1 ? "less" : "more", what.text);
  }
}

static void announce_challenger(FILE *out, const Criteria *criteria, const Row *winner) {
  fprintf(out, "%s wins over %s, with ", winner->contender, criteria->baseline->contender);
  describe(out, criteria, winner, criteria->first);
  if (criteria->second != NULL) {
    fputs(" and ", out);
    describe(out, criteria, winner, criteria->second);
  }

  Words equals = find_equals(criteria, winner, true);
  if (equals.count > 0) {
    char *names = list_names(equals);
    fprintf(out, ", though it is not clearly ahead of %s", names);
    free(names);
  }
  fputc('.', out);
}

/* False if the baseline has not clearly won either. */
static bool announce_baseline(FILE *out, const Criteria *criteria) {
  const char *name = criteria->baseline->contender;
  Formatted first = noun(criteria, criteria->first);
  Words equals = find_equals(criteria, criteria->baseline, true);
  if (equals.count > 0) {
    const char *any = equals.count > 1 ? "any of " : "";
    char *names = list_names(equals);
    bool few = criteria->baseline->sample_count < FEW_ROUNDS && !criteria->table->repeatable;
    fprintf(out, "There is no clear difference in %s%s between %s and %s%s%s.", first.text,
            criteria->second != NULL ? " or memory" : "", name, any, names,
            few ? " in so few rounds" : "");
    free(names);
    return false;
  }
  equals = find_equals(criteria, criteria->baseline, false);
  if (equals.count == 0) {
    fprintf(out, "%s wins, with the least %s", name, first.text);
    const Row *smaller = criteria->second != NULL
                             ? best_against(criteria, criteria->baseline, criteria->second, false)
                             : NULL;
    if (smaller != NULL) {
      fprintf(out, ", though %s uses ", smaller->contender);
      describe(out, criteria, smaller, criteria->second);
    }
    fputc('.', out);
  } else {
    fprintf(out, "%s stays ahead: nothing is clearly faster, or smaller and as fast.", name);
  }
  words_free(&equals);
  return true;
}

static Verdict decide(FILE *out, const ResultTable *table) {
  Criteria criteria = {table, NULL, WALL_TIME, PEAK_MEMORY};
  if (table->headline != NULL) {
    criteria = (Criteria){table, NULL, table->headline, NULL};
  }
  size_t candidates = 0, judged = 0;
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (can_win(&criteria, row)) {
      criteria.baseline = candidates++ == 0 ? row : criteria.baseline;
      judged += row != criteria.baseline &&
                difference(&criteria, row, criteria.baseline, criteria.first) != DIFFERENCE_UNKNOWN;
    }
  }
  if (candidates < 2) {
    fputs(table_baseline(table) == NULL
              ? "Nothing could be measured."
              : "There is nothing to compare: that takes two measured contenders.",
          out);
    return (Verdict){0};
  }
  if (judged == 0) {
    fputs("There are too few rounds to tell a difference from chance.", out);
    return (Verdict){0};
  }
  const Row *winner = find_winner(&criteria);
  if (winner != criteria.baseline) {
    announce_challenger(out, &criteria, winner);
  } else if (!announce_baseline(out, &criteria)) {
    return (Verdict){.advice = winner};
  }
  return (Verdict){.winner = winner, .advice = winner};
}

Verdict table_verdict(const ResultTable *table) {
  char *sentence;
  size_t length;
  FILE *out = open_memstream(&sentence, &length);
  if (out == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  Verdict verdict = decide(out, table);
  fclose(out);
  verdict.sentence = sentence;
  if (verdict.advice != NULL && verdict.advice->use == NULL) {
    verdict.advice = NULL;
  }
  return verdict;
}
