/* What a search found in one process, for people and for scripts. */
#pragma once

#include "leaks/search.h"
#include "session/session.h"
#include "symbols/stacks.h"

typedef struct Leak {
  bool direct;
  Tally tally;
  Stack stack;
} Leak;

typedef struct LeakTotals {
  Tally direct, indirect, suppressed, reachable;
} LeakTotals;

typedef struct LeakReport {
  Process process;
  bool at_exit;
  LeakTotals totals;
  Leak *leaks; /* largest first */
  size_t leak_count;
} LeakReport;

void leak_report_fill(LeakReport *report, Findings *findings);
void leak_report_clear(LeakReport *report);

/* Shows the `limit` largest leaks; nothing if there are none. */
void leak_report_print(FILE *out, const LeakReport *report, size_t limit);
json_t *leak_report_to_json(const LeakReport *report);

void totals_add(LeakTotals *sum, const LeakTotals *part);
void totals_print(const LeakTotals *totals, size_t process_count, bool is_complete);
/* Adds their members to `object`. */
void totals_to_json(json_t *object, const LeakTotals *totals);
