#include "report/figure.h"

#include "support/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool ends_with(const char *text, const char *end) {
  size_t length = strlen(text);
  return length > strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static bool is_time(const char *figure) {
  return ends_with(figure, "_s") && !ends_with(figure, "_per_s");
}

bool figure_is_size(const char *figure) {
  return ends_with(figure, "_bytes");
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
                                          {"call_p9999_s", "Call at 99.99%"},
                                          {"longest_call_cpu_s", "Longest call's CPU time"},
                                          {"kept_bytes", "Memory kept"},
                                          {"resident_bytes", "Resident memory"},
                                          {"per_thread_bytes", "Memory per thread"}};
  Formatted label;
  for (size_t i = 0; i < COUNT_OF(labels); i++) {
    if (strcmp(figure, labels[i][0]) == 0) {
      snprintf(label.text, sizeof label.text, "%s", labels[i][1]);
      return label;
    }
  }
  snprintf(label.text, sizeof label.text, "%s", figure);
  if (is_time(label.text) || ends_with(label.text, "_bytes") || ends_with(label.text, "_ratio")) {
    *strrchr(label.text, '_') = '\0';
  }
  for (char *next = label.text; (next = strchr(next, '_')) != NULL;) {
    *next = ' ';
  }
  label.text[0] = (char)toupper((unsigned char)label.text[0]);
  return label;
}

Formatted figure_noun(const char *figure) {
  if (strcmp(figure, WALL_TIME) == 0 || strcmp(figure, PEAK_MEMORY) == 0) {
    return figure_is_size(figure) ? (Formatted){"memory"} : (Formatted){"time"};
  }
  Formatted label = figure_label(figure);
  if (!isupper((unsigned char)label.text[1])) {
    label.text[0] = (char)tolower((unsigned char)label.text[0]);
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
  bool fraction = ends_with(figure, "_ratio") || (fabs(value) < 100 && value != floor(value));
  return fraction ? format_number(value) : format_count(value);
}

bool spread_is_unknown(const FigureSummary *summary) {
  return summary->count > 1 && summary->spread > fabs(summary->median) / 2;
}

Formatted spread_format(const FigureSummary *summary) {
  Formatted result = {""};
  if (spread_is_unknown(summary)) {
    return (Formatted){"?"};
  }
  if (summary->count > 1 && summary->median != 0) {
    snprintf(result.text, sizeof result.text, "%.0f%%",
             100 * summary->spread / fabs(summary->median));
  }
  return result;
}

int ratio_merit(const ResultTable *table, const char *figure, const Ratio *ratio) {
  Direction direction = table_direction(table, figure);
  int rise = (ratio->difference == DIFFERENCE_HIGHER) - (ratio->difference == DIFFERENCE_LOWER);
  return direction == MORE_IS_BETTER ? rise : direction == LESS_IS_BETTER ? -rise : 0;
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

Formatted ratio_format(const Ratio *ratio) {
  Formatted result = {""};
  if (!isnan(ratio->value)) {
    const char *doubt = ratio->difference == DIFFERENCE_UNCLEAR ? "~" : "";
    bool plain = ratio->value < 9.995 && (ratio->value >= 0.095 || ratio->value == 0);
    if (plain) {
      snprintf(result.text, sizeof result.text, "%s%.2fx", doubt, ratio->value);
    } else {
      snprintf(result.text, sizeof result.text, ratio->value < 1 ? "%s%.3fx" : "%s%.0fx", doubt,
               ratio->value);
    }
  }
  return result;
}

Words table_figures(const ResultTable *table) {
  Words figures = {0};
  words_add(&figures, table_deciding_figure(table));
  words_add_new(&figures, table->headline != NULL ? WALL_TIME : PEAK_MEMORY);
  words_add_new(&figures, PEAK_MEMORY);
  if (table->client != NULL) {
    words_add_new(&figures, MEMORY_AFTER_CLIENT);
  }
  for (size_t i = 0; i < table->metric_count; i++) {
    words_add_new(&figures, table->metrics[i].name);
  }
  words_add_new(&figures, WALL_TIME);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    for (size_t i = 0; i < row->sample_count; i++) {
      for (size_t j = 0; j < row->samples[i].figure_count; j++) {
        words_add_new(&figures, row->samples[i].figures[j].name);
      }
    }
  }
  return figures;
}

static void leave_out(Words *figures, const char *names) {
  Words unwanted = words_split(names, " ");
  for (size_t i = figures->count; i-- > 1 && figures->count > 2;) {
    if (words_contain(&unwanted, figures->items[i])) {
      words_remove(figures, i);
    }
  }
  words_free(&unwanted);
}

Words table_main_figures(const ResultTable *table) {
  Words figures = table_figures(table);
  leave_out(&figures, "user_s system_s major_faults involuntary_switches");
  if (table->headline != NULL && is_time(table->headline) && figures.count > 2) {
    /* A time of its own says more than the wall time, and has its price in memory. */
    char *wall_time = figures.items[1];
    figures.items[1] = figures.items[2];
    figures.items[2] = wall_time;
  }
  if (table->repeatable) {
    /* It is about space, and its one run says nothing about time. */
    leave_out(&figures, WALL_TIME " cpu_s page_faults context_switches");
  }
  return figures;
}
