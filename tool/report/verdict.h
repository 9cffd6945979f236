/* What a table comes to. Every row is judged by the same rules, whoever made it. */
#pragma once

#include "measure/results.h"

#include <glib.h>

typedef struct Verdict {
  char *sentence;
  const Row *winner; /* NULL if there is no clear one */
  const Row *advice; /* the row whose line to paste is worth showing, or NULL */
} Verdict;

Verdict table_verdict(const ResultTable *table);
void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

/* Whether the row is no worse than the baseline in time, in memory, and in the user's metrics. */
bool row_is_no_worse(const ResultTable *table, const Row *row);

/* "2.3 times the memory of jemalloc", if some contender is much smaller than the winner; or NULL.
 * The caller frees it. */
char *winner_price(const ResultTable *table, const Row *winner);
