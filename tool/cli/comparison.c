#include "cli/comparison.h"

#include "measure/engine.h"
#include "measure/run.h"
#include "report/formats.h"
#include "report/terminal.h"

#include <stdlib.h>

/* Only to catch slips of the finger. */
enum { MOST_RUNS = 10000, MOST_LOAD = 1024 };

Comparison comparison;

static void add_contenders(const Option *option, const char *value) {
  (void)option;
  comparison.with = comparison.with != NULL ? comparison.with : g_ptr_array_new();
  g_ptr_array_add(comparison.with, (void *)value);
}

const Option comparison_options[] = {
    {"with", "A,B,...", "the contenders, the baseline first (default: all that are installed)",
     .parse = add_contenders},
    {"runs", "N", "measure N rounds, in each of which every contender runs once",
     .count = &comparison.plan.runs, .least = 1, .most = MOST_RUNS},
    {"time", "DURATION", "or as many rounds as fit in this time, such as 30s or 5m",
     .seconds = &comparison.plan.seconds},
    {"warmup", "N", "unmeasured rounds to run first", .count = &comparison.plan.warmups,
     .most = MOST_RUNS},
    {"timeout", "DURATION", "fail a contender whose run takes longer",
     .seconds = &comparison.plan.timeout},
    {"load", "N", "repeat the comparison beside N busy processes", .count = &comparison.plan.load,
     .most = MOST_LOAD},
    {"show-output", NULL, "let the measured program's output through",
     .flag = &comparison.plan.show_output},
    {0},
};

void comparison_describe_contenders(const HelpPage *page) {
  page->heading("Contenders");
  page->entry("system", "the program as it is; glibc is the same, but checks for glibc's malloc");
  page->entry("croft", "as under 'croft run'; croft-malloc and croft-gc are its halves");
  page->entry("jemalloc, mimalloc, tcmalloc, tbb, libgc", "where they are installed");
  page->entry("collect", "malloc on Croft's collector; collect-only also ignores free");
  page->entry("NAME=PATH", "any allocator or collector in a shared library");
  page->prose("Settings follow colons: libgc:divisor=6, libgc:incremental, libgc:generational, "
              "croft:background, or any variable, as in jemalloc:MALLOC_CONF=narenas:1.");
}

static void print_newest_table(const Results *results) {
  const ResultTable *table = &results->tables[results->table_count - 1];
  write_text_table(stdout, table, table > results->tables ? table - 1 : NULL);
}

static void hide_progress(const char *activity, double seconds_spent, double seconds_left) {
  (void)activity, (void)seconds_spent, (void)seconds_left;
}

int comparison_run(Trial *trials, size_t count) {
  comparison.plan.warmups_given = command_was_given("warmup");
  Observer observer = {comparison.plan.show_output ? hide_progress : terminal_progress,
                       outputs_replace_text() ? NULL : print_newest_table};
  Results results = {0};
  /* Interruptions stay held off until the reports are safely written. */
  runs_begin();
  int status = engine_run(&comparison.plan, trials, count, &observer, &results);
  if (observer.finished != NULL) {
    write_text_overview(stdout, &results);
  }
  size_t measured = 0;
  const Row *failed = NULL; /* the first in a table that has nothing else */
  FOR_EACH_TABLE(table, &results) {
    measured += table_baseline(table) != NULL;
    failed = failed == NULL && table_baseline(table) == NULL ? table->rows : failed;
  }
  /* Files from an earlier comparison are worth more than one that was stopped at once. */
  bool worth_writing = status == 0 || measured > 0;
  bool written = !worth_writing || outputs_write(&results);
  if (status != 0) {
    clearerr(stdout); /* its reader may have been interrupted too */
  }
  if (results.interrupted && runs_interruption()) {
    complain(worth_writing ? "interrupted; the finished rounds are kept"
                           : "interrupted before a round was finished");
  }
  if (status == 0 && failed != NULL) {
    complain("no contender could be measured; %s failed: %s", failed->contender, failed->error);
  }
  runs_end();
  if (status != 0) {
    return status;
  }
  return written && measured == results.table_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
