#include "report/captions.h"

#include "report/figure.h"
#include "support/memory.h"

#include <stdio.h>
#include <stdlib.h>

const char no_worse_legend[] = "no worse than the baseline in both time and memory";
const char unclear_legend[] = "no clear difference from the baseline, at 99% confidence";

char *table_conditions(const ResultTable *table) {
  const Row *baseline = table_baseline(table);
  size_t rounds = baseline != NULL ? baseline->sample_count : 0;
  char load[64] = "";
  if (table->load > 0) {
    snprintf(load, sizeof load, ", beside %u busy process%s", table->load,
             table->load == 1 ? "" : "es");
  }
  return must_format("%zu round%s%s%s%s", rounds, rounds == 1 ? "" : "s",
                     table->settings ? " with " : "", table->settings ? table->settings : "", load);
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
