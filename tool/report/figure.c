#include "report/figure.h"

#include "support/names.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_time(const char *figure) {
  return g_str_has_suffix(figure, "_s") && !g_str_has_suffix(figure, "_per_s");
}

bool figure_is_size(const char *figure) {
  return g_str_has_suffix(figure, "_bytes");
}

Formatted figure_label(const char *figure) {
  static const char *const labels[][2] = {{WALL_TIME, "Wall time"},
                                          {PEAK_MEMORY, "Peak memory"},
                                          {MEMORY_AFTER_CLIENT, "Memory after the client"},
                                          {"mean_resident_bytes", "Mean memory"},
                                          {"cpu_s", "CPU time"},
                                          {"gc_heap_bytes", "GC heap size"},
                                          {"total_pause_s", "All pauses"},
                                          {"step_s", "Time per step"},
                                          {"longest_s", "Longest stall"},
                                          {"p999_s", "Time at 99.9%"},
                                          {"call_p9999_s", "Call time at 99.99%"},
                                          {"longest_call_cpu_s", "Longest call's CPU time"},
                                          {"kept_bytes", "Memory kept"},
                                          {"resident_bytes", "Resident memory"},
                                          {"per_thread_bytes", "Memory per thread"}};
  Formatted label;
  for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
    if (g_str_equal(figure, labels[i][0])) {
      snprintf(label.text, sizeof label.text, "%s", labels[i][1]);
      return label;
    }
  }
  snprintf(label.text, sizeof label.text, "%s", figure);
  if (is_time(label.text) || g_str_has_suffix(label.text, "_bytes") ||
      g_str_has_suffix(label.text, "_ratio")) {
    *strrchr(label.text, '_') = '\0';
  }
  g_strdelimit(label.text, "_", ' ');
  label.text[0] = g_ascii_toupper(label.text[0]);
  return label;
}

Formatted figure_noun(const char *figure) {
  if (g_str_equal(figure, WALL_TIME) || g_str_equal(figure, PEAK_MEMORY)) {
    return figure_is_size(figure) ? (Formatted){"memory"} : (Formatted){"time"};
  }
  Formatted label = figure_label(figure);
  if (!g_ascii_isupper(label.text[1])) {
    label.text[0] = g_ascii_tolower(label.text[0]);
  }
  return label;
}

Formatted figure_format(const char *figure, double value) {
  if (is_time(figure)) {
    return format_seconds(value);
  }
  if (figure_is_size(figure)) {
    return format_bytes(value);
  }
  bool fraction =
      g_str_has_suffix(figure, "_ratio") || (fabs(value) < 100 && value != floor(value));
  return fraction ? format_number(value) : format_count(value);
}

static Formatted spread_format(const FigureSummary *summary) {
  Formatted result = {""};
  if (summary->count > 1 && summary->spread > fabs(summary->median) / 2) {
    result = (Formatted){"?"};
  } else if (summary->count > 1 && summary->median != 0) {
    snprintf(result.text, sizeof result.text, "%.0f%%",
             100 * summary->spread / fabs(summary->median));
  }
  return result;
}

/* Whether a reader who divides the medians would get the other sign, or a number well off. */
static bool contradicts(double ratio, double of_medians) {
  const double visible = 0.005, well_off = 0.05;
  bool opposite = (ratio - 1) * (of_medians - 1) < 0 && fabs(ratio - 1) >= visible &&
                  fabs(of_medians - 1) >= visible;
  return opposite || fabs(ratio - of_medians) > well_off * of_medians;
}

FigureCell figure_cell(const ResultTable *table, const Row *row, const char *figure) {
  FigureSummary summary = summarize(row, figure);
  if (summary.count == 0) {
    return (FigureCell){0};
  }
  FigureCell cell = {summary.median, figure_format(figure, summary.median),
                     .spread = spread_format(&summary)};
  const Row *baseline = table_baseline(table);
  Ratio ratio = compare_rows(table, row, baseline, figure);
  if (row == baseline || isnan(ratio.value)) {
    return cell;
  }
  bool odd = contradicts(ratio.value, summary.median / summarize(baseline, figure).median);
  snprintf(cell.ratio.text, sizeof cell.ratio.text, "%s%.40s%s",
           ratio.difference == DIFFERENCE_UNCLEAR ? "~" : "", ratio_format(ratio.value).text,
           odd ? "*" : "");
  Direction direction = table_direction(table, figure);
  int rise = (ratio.difference == DIFFERENCE_HIGHER) - (ratio.difference == DIFFERENCE_LOWER);
  if (direction != DIRECTION_UNKNOWN && !row_is_aside(table, row)) {
    cell.merit = direction == MORE_IS_BETTER ? rise : -rise;
  }
  return cell;
}

Phrase describe_ratio(double ratio, const char *noun, bool with_link) {
  Phrase phrase;
  double percent = 100 * fabs(ratio - 1);
  if (ratio >= 2) {
    snprintf(phrase.text, sizeof phrase.text, "%.1f times the %s%s", ratio, noun,
             with_link ? " of" : "");
  } else if (percent < 0.5) {
    snprintf(phrase.text, sizeof phrase.text, "the same %s%s", noun, with_link ? " as" : "");
  } else {
    snprintf(phrase.text, sizeof phrase.text, "%.*f%% %s %s%s", percent > 99 && ratio < 1, percent,
             ratio < 1 ? "less" : "more", noun, with_link ? " than" : "");
  }
  return phrase;
}

Formatted ratio_format(double ratio) {
  Formatted result = {""};
  int decimals = ratio >= 9.995 ? 0 : ratio >= 0.095 || ratio == 0 ? 2 : 3;
  if (!isnan(ratio)) {
    snprintf(result.text, sizeof result.text, "%.*fx", decimals, ratio);
  }
  return result;
}

static void add_keys(GPtrArray *names, json_t *object) {
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (!g_str_equal(key, "round")) {
      names_add(names, key);
    }
  }
}

GPtrArray *table_figures(const ResultTable *table, GPtrArray *names) {
  names_add(names, table_deciding_figure(table));
  /* A time of its own says more than the wall time, and has its price in memory. */
  names_add(names, table->headline != NULL && !is_time(table->headline) ? WALL_TIME : PEAK_MEMORY);
  names_add(names, PEAK_MEMORY);
  if (table->client != NULL) {
    names_add(names, MEMORY_AFTER_CLIENT);
  }
  add_keys(names, table->metrics);
  names_add(names, WALL_TIME);
  FOR_EACH_ROW(row, table) {
    for (size_t i = 0; i < row_rounds(row); i++) {
      add_keys(names, json_array_get(row->samples, i));
    }
  }
  return names;
}

GPtrArray *table_main_figures(const ResultTable *table) {
  static const char *const details[] = {"user_s", "system_s", "major_faults",
                                        "involuntary_switches", NULL};
  /* The one run of a table about space says nothing about these. */
  static const char *const times[] = {WALL_TIME, "cpu_s", "page_faults", "context_switches", NULL};
  GPtrArray *figures = table_figures(table, g_ptr_array_new());
  for (guint i = figures->len; i-- > 1 && figures->len > 2;) {
    if (g_strv_contains(details, figures->pdata[i]) ||
        (table->repeatable && g_strv_contains(times, figures->pdata[i]))) {
      g_ptr_array_remove_index(figures, i);
    }
  }
  return figures;
}
