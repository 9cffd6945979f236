/* What searches have found, for people and for scripts. */
#pragma once

#include "session/blind_spots.h"
#include "symbols/stacks.h"

typedef struct Tally {
  uint64_t blocks, bytes;
} Tally;

typedef struct LeakTotals {
  Tally direct, indirect, suppressed, reachable;
} LeakTotals;

/* The latest search of one process. Starts as zero, but for the process. */
typedef struct LeakReport {
  Process process;
  bool at_exit, is_printed;
  LeakTotals totals;
  GHashTable *leaks; /* NULL until it has been searched */
} LeakReport;

void tally_add(Tally *sum, Tally part);

/* Makes it the report of a search that has found nothing so far. */
void leak_report_clear(LeakReport *report);

/* Adds a lost block to those with the same stack, or else to those of the same size. It is `direct`
 * if no other lost block points to it, or if it stands for a cycle. */
void leak_report_add(LeakReport *report, bool direct, uint64_t size, const Stack *stack,
                     bool by_size);

typedef struct LeakOutput {
  const char *json_path; /* or NULL */
  uint64_t top;          /* how many leaks to print for each process */
  bool has_failed;       /* the JSON could not be written, and the user has been told */
} LeakOutput;

/* Prints those of the LeakReports that are new, and the totals of all, and rewrites the JSON.
 * Returns whether anything is lost. */
bool leak_reports_write(const GPtrArray *reports, const BlindSpots *unseen, LeakOutput *output);
