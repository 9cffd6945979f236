#include "cli/comparison.h"

#include "measure/schedule.h"
#include "report/formats.h"
#include "support/output.h"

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

static void (*const writers[])(FILE *, const Results *) = {write_json, write_csv, write_markdown,
                                                           write_html};
static const char *paths[G_N_ELEMENTS(writers)];

const Option output_options[] = {
    {"json", "FILE", "write every sample, for programs and for 'croft report'",
     .output = &paths[0]},
    {"csv", "FILE", "write a line for each contender", .output = &paths[1]},
    {"markdown", "FILE", "write the tables as Markdown", .output = &paths[2]},
    {"html", "FILE", "write one offline page with charts; for all four, - is standard output",
     .output = &paths[3]},
    {0},
};

/* Whether one of them goes to standard output, in place of the text tables. */
static bool replaces_text(void) {
  bool replaced = false;
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
    replaced |= output_is_standard(paths[i]);
  }
  return replaced;
}

/* Writes as many as it can. False, after a message, if one failed. */
static bool write_outputs(const Results *results) {
  bool all_written = true;
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
    FILE *file = paths[i] != NULL ? output_open(paths[i]) : NULL;
    if (file != NULL) {
      writers[i](file, results);
    }
    all_written &= paths[i] == NULL || (file != NULL && output_close(file, paths[i]));
  }
  return all_written;
}

static void print_table(const Results *results, const ResultTable *table) {
  if (!replaces_text()) {
    write_text_table(stdout, table, table > results->tables ? table - 1 : NULL);
  }
}

static void print_newest_table(const Results *results) {
  print_table(results, &results->tables[results->table_count - 1]);
}

int comparison_report(const Results *results) {
  FOR_EACH_TABLE(table, results) {
    print_table(results, table);
  }
  if (!replaces_text()) {
    write_text_overview(stdout, results);
  }
  return write_outputs(results) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int comparison_run(const Trial *trials, size_t count) {
  comparison.plan.warmups_given = command_was_given("warmup");
  Results results = {0};
  /* Interruptions stay held off until the reports are safely written. */
  runs_begin();
  int status = schedule_run(&comparison.plan, trials, count, print_newest_table, &results);
  if (!replaces_text()) {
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
  bool written = !worth_writing || write_outputs(&results);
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
