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

Formatted figure_label(const char *figure) {
  static const char *const labels[][2] = {{WALL_TIME, "Wall time"},
                                          {PEAK_MEMORY, "Peak memory"},
                                          {"cpu_s", "CPU time"},
                                          {"gc_heap_bytes", "GC heap size"},
                                          {"total_pause_s", "All pauses"},
                                          {"step_s", "Time per step"},
                                          {"longest_s", "Longest stall"},
                                          {"p999_s", "Time at 99.9%"},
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
  if (ends_with(label.text, "_s") || ends_with(label.text, "_bytes") ||
      ends_with(label.text, "_ratio")) {
    *strrchr(label.text, '_') = '\0';
  }
  for (char *next = label.text; (next = strchr(next, '_')) != NULL;) {
    *next = ' ';
  }
  label.text[0] = (char)toupper((unsigned char)label.text[0]);
  return label;
}

Formatted figure_format(const char *figure, double value) {
  if (ends_with(figure, "_s")) {
    return format_seconds(value);
  }
  if (ends_with(figure, "_bytes")) {
    return format_bytes(value);
  }
  return ends_with(figure, "_ratio") ? format_number(value) : format_count(value);
}

Formatted spread_format(const FigureSummary *summary) {
  Formatted result = {""};
  if (summary->count > 1 && summary->median != 0) {
    double percent = 100 * summary->spread / fabs(summary->median);
    snprintf(result.text, sizeof result.text, "%.0f%%", fmin(percent, 9999));
  }
  return result;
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

static void add_if_new(Words *figures, const char *name) {
  if (!words_contain(figures, name)) {
    words_add(figures, name);
  }
}

Words table_figures(const ResultTable *table) {
  Words figures = {0};
  add_if_new(&figures, table->headline != NULL ? table->headline : WALL_TIME);
  add_if_new(&figures, WALL_TIME);
  add_if_new(&figures, PEAK_MEMORY);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    for (size_t i = 0; i < row->sample_count; i++) {
      for (size_t j = 0; j < row->samples[i].figure_count; j++) {
        add_if_new(&figures, row->samples[i].figures[j].name);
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
  if (table->repeatable) {
    /* It is about space, and its one run says nothing about time. */
    leave_out(&figures, WALL_TIME " cpu_s page_faults context_switches");
  }
  return figures;
}
