#include "report/captions.h"

#include "report/figure.h"
#include "support/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char no_worse_legend[] = "no worse than the baseline in both time and memory";
const char unclear_legend[] = "no clear difference from the baseline, at 99% confidence";
const char unknown_legend[] = "too few runs to tell how much this figure varies";
const char simulated_legend[] =
    "A simulated contender is a model of an allocator of the 1990s, on a 32-bit heap. It cannot be "
    "installed, and its time and resident memory are the simulation's.";

const char *row_mark(const Row *row) {
  return row->model ? " (simulated)" : "";
}

/* "churn" for the case churn/small; a command line or a path stays whole. */
static void add_workload(Words *names, const ResultTable *table, bool whole) {
  size_t length = strspn(table->workload, "abcdefghijklmnopqrstuvwxyz-");
  bool is_case = !whole && length > 0 && table->workload[length] == '/';
  char *name =
      must_format("%.*s", is_case ? (int)length : (int)strlen(table->workload), table->workload);
  words_add_new(names, name);
  free(name);
}

/* Frees the list. */
static char *list_workloads(Words names) {
  enum { LONGEST_LIST = 8 };
  char *list = words_list(&names, "and", LONGEST_LIST);
  words_free(&names);
  return list;
}

char *group_workloads(const TableGroup *group) {
  Words names = {0};
  for (size_t i = 0; i < group->table_count; i++) {
    add_workload(&names, group->tables[i], false);
  }
  return list_workloads(names);
}

char *results_title(const Results *results) {
  const ResultTable *end = results->tables + results->table_count;
  size_t count = 0;
  bool one_workload = true, allocators = false, collectors = false;
  for (const ResultTable *table = results->tables; table < end; table++) {
    count += table->load == 0;
    one_workload &= strcmp(table->workload, results->tables[0].workload) == 0;
    for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
      bool collects = row->sample_count > 0 && !isnan(sample_get(row->samples, "collections"));
      collectors |= collects;
      allocators |= row->sample_count > 0 && !collects;
    }
  }
  Words names = {0};
  for (const ResultTable *table = results->tables; table < end; table++) {
    add_workload(&names, table, one_workload);
  }
  char *list = list_workloads(names);
  const char *what = !collectors  ? "Allocators"
                     : allocators ? "Allocators and collectors"
                                  : "Collectors";
  char *title = one_workload
                    ? must_format("%s compared on %s", what, list[0] != '\0' ? list : "nothing")
                    : must_format("%s compared on %zu workloads: %s", what, count, list);
  free(list);
  return title;
}

char *table_conditions(const ResultTable *table) {
  const Row *baseline = table_baseline(table);
  size_t rounds = baseline != NULL ? baseline->sample_count : 0;
  char load[64] = "";
  if (table->load > 0) {
    snprintf(load, sizeof load, ", beside %u busy process%s", table->load,
             table->load == 1 ? "" : "es");
  }
  return must_format("%zu round%s%s%s%s%s%s", rounds, rounds == 1 ? "" : "s",
                     table->settings ? " with " : "", table->settings ? table->settings : "",
                     table->client ? " with the client " : "", table->client ? table->client : "",
                     load);
}

static char *list_facts(const Facts *facts) {
  Words parts = {0};
  for (size_t i = 0; i < facts->count; i++) {
    char *part = must_format("%s %s", facts->items[i].name, facts->items[i].value);
    words_add(&parts, part);
    free(part);
  }
  char *list = words_join(&parts, ", ");
  words_free(&parts);
  return list;
}

char *results_provenance(const Results *results) {
  char *machine = list_facts(&results->machine), *libraries = list_facts(&results->libraries);
  char *text = must_format("Measured %s%s. Machine: %s. Libraries: %s.", results->date,
                           results->interrupted ? ", and stopped early" : "", machine, libraries);
  free(machine);
  free(libraries);
  return text;
}
