#include "report/verdict.h"

#include "report/figure.h"
#include "support/names.h"

#include <math.h>

/* A row that seems worse by more than this is not called "no worse", however noisy its runs. */
static const double NO_WORSE_RATIO = 1.05;

/* A verdict mentions a difference this large even if it decides nothing. */
static const double NOTABLE_RATIO = 1.2, NOTABLE_BYTES = 1 << 20;

/* Under this many rounds, only a gross difference can be clear. */
enum { FEW_ROUNDS = 5 };

/* Of names in a sentence. */
enum { LONGEST_LIST = 3 };

/* A table is judged by its first figure; the second breaks ties. */
typedef struct Criteria {
  const ResultTable *table;
  const Row *baseline;
  const char *first, *second;
} Criteria;

static bool is_no_worse_in(const ResultTable *table, const Row *row, const Row *baseline,
                           const char *figure) {
  Ratio ratio = compare_costs(table, row, baseline, figure);
  return ratio.difference != DIFFERENCE_HIGHER &&
         ratio.value <= (ratio.difference == DIFFERENCE_UNKNOWN ? 1 : NO_WORSE_RATIO);
}

static bool is_real(const Row *row) {
  return row_rounds(row) > 0 && !row->model;
}

bool row_is_no_worse(const ResultTable *table, const Row *row) {
  const Row *baseline = table_baseline(table);
  bool no_worse = !table->repeatable && is_real(row) && row != baseline && is_real(baseline) &&
                  is_no_worse_in(table, row, baseline, WALL_TIME) &&
                  is_no_worse_in(table, row, baseline, PEAK_MEMORY);
  const char *metric;
  json_t *direction;
  json_object_foreach(table->metrics, metric, direction) {
    no_worse = no_worse && (table_direction(table, metric) == DIRECTION_UNKNOWN ||
                            is_no_worse_in(table, row, baseline, metric));
  }
  return no_worse;
}

/* The smallest real row, if it is much smaller than the winner. */
static const Row *much_smaller(const ResultTable *table, const Row *winner) {
  if (!is_real(winner) || (table->headline != NULL && figure_is_size(table->headline))) {
    return NULL;
  }
  double own = summarize(winner, PEAK_MEMORY).median;
  double least = fmin(own / NOTABLE_RATIO, own - NOTABLE_BYTES);
  const Row *smallest = NULL;
  FOR_EACH_ROW(row, table) {
    double bytes = summarize(row, PEAK_MEMORY).median;
    if (is_real(row) && bytes > 0 && bytes < least) {
      smallest = row;
      least = bytes;
    }
  }
  return smallest;
}

char *winner_price(const ResultTable *table, const Row *winner) {
  const Row *smallest = much_smaller(table, winner);
  if (smallest == NULL) {
    return NULL;
  }
  double ratio = summarize(winner, PEAK_MEMORY).median / summarize(smallest, PEAK_MEMORY).median;
  return g_strdup_printf("%s %s", describe_ratio(ratio, "memory", true).text, smallest->contender);
}

static bool can_win(const Criteria *criteria, const Row *row) {
  return !row_is_aside(criteria->table, row) && summarize(row, criteria->first).count > 0;
}

static Difference difference(const Criteria *criteria, const Row *row, const Row *other,
                             const char *figure) {
  return compare_costs(criteria->table, row, other, figure).difference;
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
  FOR_EACH_ROW(row, table) {
    Ratio ratio = compare_costs(table, row, rival, figure);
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
static GPtrArray *find_equals(const Criteria *criteria, const Row *row, bool in_both) {
  const ResultTable *table = criteria->table;
  GPtrArray *names = g_ptr_array_new();
  FOR_EACH_ROW(other, table) {
    if (other != row && can_win(criteria, other) &&
        difference(criteria, other, row, criteria->first) == DIFFERENCE_UNCLEAR &&
        (!in_both || criteria->second == NULL ||
         difference(criteria, other, row, criteria->second) == DIFFERENCE_UNCLEAR)) {
      g_ptr_array_add(names, other->contender);
    }
  }
  return names;
}

/* "38% less time", "2.5 times the memory". True if that is a clear difference. */
static bool describe(GString *out, const Criteria *criteria, const Row *row, const char *figure) {
  Ratio ratio = compare_rows(criteria->table, row, criteria->baseline, figure);
  Formatted noun = figure_noun(figure);
  bool clear = ratio.difference == DIFFERENCE_LOWER || ratio.difference == DIFFERENCE_HIGHER;
  if (clear) {
    g_string_append(out, describe_ratio(ratio.value, noun.text, false).text);
  } else {
    g_string_append_printf(out, "no clear change in %s", noun.text);
  }
  return clear;
}

/* `named` is a row whose memory has already been set beside the winner's, or NULL. */
static void announce_price(GString *out, const ResultTable *table, const Row *winner,
                           const Row *named) {
  const Row *smallest = much_smaller(table, winner);
  if (smallest != NULL && (named == NULL || much_smaller(table, named) != NULL)) {
    g_autofree char *price = winner_price(table, winner);
    g_string_append_printf(out, " It takes %s.", price);
  }
}

static void announce_challenger(GString *out, const Criteria *criteria, const Row *winner) {
  g_string_append_printf(out, "%s wins over %s, with ", winner->contender,
                         criteria->baseline->contender);
  describe(out, criteria, winner, criteria->first);
  const Row *named = NULL;
  if (criteria->second != NULL) {
    g_string_append(out, " and ");
    named = describe(out, criteria, winner, criteria->second) ? criteria->baseline : NULL;
  }

  g_autoptr(GPtrArray) equals = find_equals(criteria, winner, true);
  if (equals->len > 0) {
    g_autofree char *names = names_list(equals, "or", LONGEST_LIST);
    g_string_append_printf(out, ", though it is not clearly ahead of %s", names);
  }
  g_string_append_c(out, '.');
  announce_price(out, criteria->table, winner, named);
}

/* The row that costs least against `rival`, among those aside or the others, if that is under
 * `*lowest`, which then becomes its ratio. Clear or not. */
static const Row *seeming_leader(const ResultTable *table, const Row *rival, bool aside,
                                 double *lowest) {
  const Row *best = NULL;
  FOR_EACH_ROW(row, table) {
    double ratio = compare_costs(table, row, rival, table_deciding_figure(table)).value;
    if (row_is_aside(table, row) == aside && ratio < *lowest) {
      best = row;
      *lowest = ratio;
    }
  }
  return best;
}

static void announce_doubt(GString *out, const Criteria *criteria, const Row *row) {
  double ratio = compare_rows(criteria->table, row, criteria->baseline, criteria->first).value;
  g_string_append_printf(out, "%s seems ahead, with %s %s, but there were too few runs to tell.",
                         row->contender,
                         describe_ratio(ratio, figure_noun(criteria->first).text, true).text,
                         criteria->baseline->contender);
  announce_price(out, criteria->table, row, NULL);
}

/* False if the baseline has not clearly won either. */
static bool announce_baseline(GString *out, const Criteria *criteria) {
  const char *name = criteria->baseline->contender;
  Formatted first = figure_noun(criteria->first);
  g_autoptr(GPtrArray) equals = find_equals(criteria, criteria->baseline, true);
  if (equals->len > 0) {
    const char *any = equals->len > 1 ? "any of " : "";
    g_autofree char *names = names_list(equals, "or", LONGEST_LIST);
    bool few = row_rounds(criteria->baseline) < FEW_ROUNDS && !criteria->table->repeatable;
    g_string_append_printf(out, "There is no clear difference in %s%s between %s and %s%s%s.",
                           first.text, criteria->second != NULL ? " or memory" : "", name, any,
                           names, few ? " in so few rounds" : "");
    return false;
  }
  g_autoptr(GPtrArray) level = find_equals(criteria, criteria->baseline, false);
  const Row *smaller = NULL;
  if (level->len == 0) {
    bool more = table_direction(criteria->table, criteria->first) == MORE_IS_BETTER;
    g_string_append_printf(out, "%s wins, with the %s %s%s", name, more ? "most" : "least",
                           first.text,
                           table_has_rows_aside(criteria->table) ? " of the real contenders" : "");
    if (criteria->second != NULL) {
      smaller = best_against(criteria, criteria->baseline, criteria->second, false);
    }
    if (smaller != NULL) {
      g_string_append_printf(out, ", though %s uses ", smaller->contender);
      describe(out, criteria, smaller, criteria->second);
    }
    g_string_append_c(out, '.');
  } else if (g_str_equal(criteria->first, WALL_TIME)) {
    g_string_append_printf(
        out, "%s stays ahead: nothing is clearly faster, or smaller and as fast.", name);
  } else {
    g_string_append_printf(
        out, "%s stays ahead: nothing is clearly better in %s, or smaller and as good.", name,
        first.text);
  }
  announce_price(out, criteria->table, criteria->baseline, smaller);
  return true;
}

/* Or the table would seem to contradict the verdict. */
static void announce_better_simulation(GString *out, const ResultTable *table, const Row *winner) {
  const char *figure = table_deciding_figure(table);
  double lowest = 0.99; /* any nearer would read as the same */
  const Row *best = seeming_leader(table, winner, true, &lowest);
  if (best != NULL) {
    g_string_append_printf(out, " %s shows %s that, but is only a simulation, and cannot win.",
                           best->contender,
                           describe_ratio(lowest, figure_noun(figure).text, true).text);
  }
}

/* Likewise for a real row that looks better, but whose runs were too uneven to win. */
static void announce_better_looking(GString *out, const ResultTable *table, const Row *winner) {
  const Row *best = seeming_leader(table, winner, false, &(double){1 / NO_WORSE_RATIO});
  if (best != NULL) {
    g_string_append_printf(out,
                           " %s seems better still in %s, but its runs varied too much to tell.",
                           best->contender, figure_noun(table_deciding_figure(table)).text);
  }
}

static Verdict decide(GString *out, const ResultTable *table) {
  Criteria criteria = {table, NULL, table_deciding_figure(table),
                       table->headline == NULL ? PEAK_MEMORY : NULL};
  size_t candidates = 0, judged = 0;
  FOR_EACH_ROW(row, table) {
    if (can_win(&criteria, row)) {
      criteria.baseline = candidates++ == 0 ? row : criteria.baseline;
      judged += row != criteria.baseline &&
                difference(&criteria, row, criteria.baseline, criteria.first) != DIFFERENCE_UNKNOWN;
    }
  }
  if (candidates < 2) {
    g_string_append(out, table_baseline(table) == NULL
                             ? "Nothing could be measured."
                             : "There is nothing to compare: that takes two measured contenders.");
    return (Verdict){0};
  }
  if (judged == 0) {
    g_string_append(out, "There are too few rounds to tell a difference from chance.");
    return (Verdict){0};
  }
  const Row *winner = find_winner(&criteria);
  const Row *seeming = seeming_leader(table, winner, false, &(double){1 / NOTABLE_RATIO});
  if (winner == criteria.baseline && seeming != NULL) {
    announce_doubt(out, &criteria, seeming);
    return (Verdict){0};
  }
  if (winner != criteria.baseline) {
    announce_challenger(out, &criteria, winner);
    announce_better_looking(out, table, winner);
  } else if (!announce_baseline(out, &criteria)) {
    return (Verdict){.advice = winner};
  }
  if (winner->model || criteria.baseline->model) {
    bool both = winner->model && criteria.baseline->model && winner != criteria.baseline;
    g_string_append_printf(out, both ? " Both are simulations." : " %s is a simulation.",
                           (winner->model ? winner : criteria.baseline)->contender);
  }
  return (Verdict){.winner = winner, .advice = winner};
}

Verdict table_verdict(const ResultTable *table) {
  GString *sentence = g_string_new(NULL);
  Verdict verdict = decide(sentence, table);
  if (verdict.advice != NULL) {
    announce_better_simulation(sentence, table, verdict.advice);
    verdict.advice = verdict.advice->use != NULL ? verdict.advice : NULL;
  }
  verdict.sentence = g_string_free(sentence, FALSE);
  return verdict;
}

void verdict_clear(Verdict *verdict) {
  g_free(verdict->sentence);
}
