#include "report/captions.h"

#include "report/figure.h"
#include "report/verdict.h"
#include "support/names.h"

#include <math.h>
#include <string.h>

const char simulated_legend[] =
    "A simulated contender is a model of an allocator of the 1990s, on a 32-bit heap. It cannot be "
    "installed, and its time and resident memory are the simulation's.";

const char *row_mark(const Row *row) {
  return row->model ? " (simulated)" : "";
}

char *tables_workloads(const GPtrArray *tables) {
  enum { LONGEST_LIST = 8 };
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  for (guint i = 0; i < tables->len; i++) {
    /* "churn" for the case churn/small; a command line or a path stays whole. */
    const char *workload = ((const ResultTable *)tables->pdata[i])->workload;
    size_t length = strspn(workload, G_CSET_a_2_z "-");
    bool is_case = length > 0 && workload[length] == '/';
    g_autofree char *name = g_strndup(workload, is_case ? length : strlen(workload));
    names_add(names, name);
  }
  return names_list(names, "and", LONGEST_LIST);
}

char *results_title(const Results *results) {
  g_autoptr(GPtrArray) unloaded = g_ptr_array_new();
  bool one_workload = true, allocators = false, collectors = false;
  FOR_EACH_TABLE(table, results) {
    if (table->load == 0) {
      g_ptr_array_add(unloaded, (void *)table);
    }
    one_workload &= g_str_equal(table->workload, results->tables[0].workload);
    FOR_EACH_ROW(row, table) {
      bool collects = !isnan(sample_get(json_array_get(row->samples, 0), "collections"));
      collectors |= collects;
      allocators |= row_rounds(row) > 0 && !collects;
    }
  }
  const char *what = !collectors  ? "Allocators"
                     : allocators ? "Allocators and collectors"
                                  : "Collectors";
  if (one_workload) {
    return g_strconcat(what, " compared on ",
                       results->table_count > 0 ? results->tables[0].workload : "nothing", NULL);
  }
  g_autofree char *list = tables_workloads(unloaded);
  return g_strdup_printf("%s compared on %u workloads: %s", what, unloaded->len, list);
}

char *table_conditions(const ResultTable *table) {
  const Row *baseline = table_baseline(table);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%zu round%s", row_rounds(baseline), plural(row_rounds(baseline)));
  if (table->settings != NULL) {
    g_string_append_printf(text, " with %s", table->settings);
  }
  if (table->client != NULL) {
    g_string_append_printf(text, " with the client %s", table->client);
  }
  if (table->load > 0) {
    g_string_append_printf(text, ", beside %u busy process%s", table->load,
                           table->load == 1 ? "" : "es");
  }
  g_string_append_printf(text, "; medians, and ratios to %s", baseline->contender);
  return g_string_free(text, FALSE);
}

GPtrArray *table_legends(const ResultTable *table) {
  static const char *const legends[] = {
      "! no worse than the baseline in both time and memory",
      "~ no clear difference from the baseline, at 99% confidence",
      "? too few runs to tell how much this figure varies",
      "* not the ratio of the medians: runs are compared within a round, and the rounds differed"};
  g_autoptr(GPtrArray) figures = table_main_figures(table);
  g_autoptr(GString) marks = g_string_new(NULL);
  FOR_EACH_ROW(row, table) {
    g_string_append(marks, row_is_no_worse(table, row) ? "!" : "");
    for (guint i = 0; i < figures->len; i++) {
      FigureCell cell = figure_cell(table, row, figures->pdata[i]);
      g_string_append_printf(marks, "%s%s", cell.spread.text, cell.ratio.text);
    }
  }
  GPtrArray *lines = g_ptr_array_new();
  for (size_t i = 0; i < G_N_ELEMENTS(legends); i++) {
    if (strchr(marks->str, legends[i][0]) != NULL) {
      g_ptr_array_add(lines, (void *)legends[i]);
    }
  }
  return lines;
}

static void append_facts(GString *text, const char *title, json_t *facts) {
  const char *name, *separator = title;
  json_t *value;
  json_object_foreach(facts, name, value) {
    g_string_append_printf(text, "%s%s %s", separator, name, json_string_value(value));
    separator = ", ";
  }
}

char *results_provenance(const Results *results) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Measured %s%s", results->date,
                  results->interrupted ? ", and stopped early" : "");
  append_facts(text, ". Machine: ", results->machine);
  append_facts(text, ". Libraries: ", results->libraries);
  return g_string_free(g_string_append_c(text, '.'), FALSE);
}
