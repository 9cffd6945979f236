#include "report/comparison.h"

#include "measure/engine.h"
#include "measure/run.h"
#include "report/formats.h"
#include "report/terminal.h"
#include "support/memory.h"
#include "support/options.h"

#include <stdlib.h>

/* Only to catch slips of the finger. */
enum { MOST_RUNS = 10000, MOST_LOAD = 1024 };

static const char help[] =
    "  --with A,B,...      the contenders, the baseline first (default: all that are installed)\n"
    "  --runs N            measure N rounds, in each of which every contender runs once\n"
    "  --time DURATION     or as many rounds as fit in this time, such as 30s or 5m\n"
    "  --warmup N          unmeasured rounds to run first\n"
    "  --timeout DURATION  fail a contender whose run takes longer\n"
    "  --load N            repeat the comparison beside N busy processes\n"
    "  --show-output       let the measured program's output through\n";

static const char contenders_help[] =
    "\n"
    "Contenders:\n"
    "  system              the program as it is; glibc is the same, but checks for glibc's malloc\n"
    "  croft               as under 'croft run'; croft-malloc and croft-gc are its halves\n"
    "  jemalloc, mimalloc, tcmalloc, tbb, libgc\n"
    "  collect             malloc on Croft's collector; collect-only also ignores free\n"
    "  NAME=PATH           any allocator or collector in a shared library\n"
    "Settings follow colons: libgc:divisor=6, libgc:incremental, libgc:generational,\n"
    "croft:background, or any variable, as in jemalloc:MALLOC_CONF=narenas:1.\n";

void comparison_print_help(const char *introduction) {
  printf("%s%s%s%s", introduction, help, outputs_help, contenders_help);
}

bool comparison_option(Comparison *comparison, int option, const char *value) {
  Plan *plan = &comparison->plan;
  switch (option) {
  case OPTION_WITH:
    words_add(&comparison->with, value);
    return true;
  case OPTION_RUNS:
    plan->runs = (unsigned)option_count("--runs", value, 1, MOST_RUNS);
    return true;
  case OPTION_TIME:
    plan->seconds = option_duration("--time", value);
    return true;
  case OPTION_WARMUP:
    plan->warmups = (unsigned)option_count("--warmup", value, 0, MOST_RUNS);
    plan->warmups_given = true;
    return true;
  case OPTION_TIMEOUT:
    plan->timeout = option_duration("--timeout", value);
    return true;
  case OPTION_LOAD:
    plan->load = (unsigned)option_count("--load", value, 0, MOST_LOAD);
    return true;
  case OPTION_SHOW_OUTPUT:
    plan->show_output = true;
    return true;
  default:
    return outputs_option(&comparison->outputs, option, value);
  }
}

Trial *comparison_add_trial(Comparison *comparison, const char *workload) {
  Trial *trial = APPEND(comparison->trials, comparison->trial_count);
  trial->workload = must_copy(workload);
  return trial;
}

static void print_newest_table(const Results *results) {
  const ResultTable *table = &results->tables[results->table_count - 1];
  write_text_table(stdout, table, table > results->tables ? table - 1 : NULL);
}

static void hide_progress(const char *activity, double seconds_spent, double seconds_left) {
  (void)activity, (void)seconds_spent, (void)seconds_left;
}

static size_t count_measured_tables(const Results *results) {
  size_t count = 0;
  for (size_t i = 0; i < results->table_count; i++) {
    count += table_baseline(&results->tables[i]) != NULL;
  }
  return count;
}

static void complain_of_unmeasured(const Results *results) {
  for (size_t i = 0; i < results->table_count; i++) {
    const ResultTable *table = &results->tables[i];
    if (table_baseline(table) == NULL && table->row_count > 0) {
      complain("no contender could be measured; %s failed: %s", table->rows[0].contender,
               table->rows[0].error);
      return;
    }
  }
}

int comparison_run(Comparison *comparison) {
  Observer observer = {comparison->plan.show_output ? hide_progress : terminal_progress,
                       outputs_replace_text(&comparison->outputs) ? NULL : print_newest_table};
  Results results = {0};
  /* Interruptions stay held off until the reports are safely written. */
  runs_begin();
  int status = engine_run(&comparison->plan, comparison->trials, comparison->trial_count, &observer,
                          &results);
  if (observer.finished != NULL) {
    write_text_overview(stdout, &results);
  }
  size_t measured = count_measured_tables(&results);
  /* Files from an earlier comparison are worth more than one that was stopped at once. */
  bool worth_writing = status == 0 || measured > 0;
  bool written = !worth_writing || outputs_write(&comparison->outputs, &results);
  if (status != 0) {
    clearerr(stdout); /* its reader may have been interrupted too */
  }
  if (results.interrupted && runs_interruption()) {
    complain(worth_writing ? "interrupted; the finished rounds are kept"
                           : "interrupted before a round was finished");
  }
  if (status == 0 && measured < results.table_count) {
    complain_of_unmeasured(&results);
  }
  runs_end();
  if (status != 0) {
    return status;
  }
  return written && measured == results.table_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
