/* What a terminal shows after many tables: their winners, and their means. */

#include "report/captions.h"
#include "report/formats.h"
#include "report/grid.h"
#include "report/terminal.h"
#include "report/verdict.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>

enum { GAP = 3 };

static int wider(int width, const char *text) {
  return (int)text_length(text) > width ? (int)text_length(text) : width;
}

static void print_winner(const Terminal *terminal, const ResultTable *table, int width) {
  Verdict verdict = table_verdict(table);
  fputs("  ", terminal->out);
  terminal_put(terminal, STYLE_PLAIN, -(width + GAP), table->workload);
  if (verdict.winner != NULL) {
    char *price = winner_price(table, verdict.winner);
    fprintf(terminal->out, "%s%s%s%s", verdict.winner->contender,
            table_real_count(table) > 0 ? row_mark(verdict.winner) : "",
            price != NULL ? ", with " : "", price != NULL ? price : "");
    free(price);
  } else {
    terminal_put(terminal, STYLE_FAINT, 0, "no clear winner");
  }
  fputs(table->load > 0 ? " (under load)\n" : "\n", terminal->out);
  free(verdict.sentence);
}

static void print_winners(const Terminal *terminal, const Results *results) {
  const ResultTable *end = results->tables + results->table_count;
  int width = 0, count = 0;
  for (const ResultTable *table = results->tables; table < end; table++) {
    width = table->brief ? width : wider(width, table->workload);
    count += !table->brief;
  }
  if (count <= 2) {
    return;
  }
  terminal_paragraph(terminal, STYLE_BOLD, "\n\nWinners");
  for (const ResultTable *table = results->tables; table < end; table++) {
    if (!table->brief) {
      print_winner(terminal, table, width);
    }
  }
}

static void print_grid(const Terminal *terminal, const Grid *grid) {
  int *widths = must_allocate(grid->columns, sizeof *widths);
  for (size_t i = 0; i < grid->cells.count; i++) {
    widths[i % grid->columns] = wider(widths[i % grid->columns], grid->cells.items[i]);
  }
  fputc('\n', terminal->out);
  terminal_paragraph(terminal, STYLE_PLAIN, grid->caption);
  for (size_t i = 0; i < grid->cells.count; i++) {
    size_t column = i % grid->columns;
    fputs(column == 0 ? "  " : "", terminal->out);
    terminal_put(terminal, i < grid->columns ? STYLE_BOLD : STYLE_PLAIN,
                 column == 0 ? -widths[0] : GAP + widths[column],
                 i > 0 ? grid->cells.items[i] : "");
    fputs(column + 1 == grid->columns ? "\n" : "", terminal->out);
  }
  free(widths);
}

static void print_group(const Terminal *terminal, const TableGroup *group) {
  char *workloads = group_workloads(group), *sentence = group_sentence(group);
  char *heading = must_format("\n\nSummary of %s", workloads);
  terminal_paragraph(terminal, STYLE_BOLD, heading);
  Grid grids[GRIDS_IN_A_GROUP];
  grids_of_group(group, grids);
  for (size_t i = 0; i < GRIDS_IN_A_GROUP; i++) {
    print_grid(terminal, &grids[i]);
    grid_free(&grids[i]);
  }
  fputc('\n', terminal->out);
  terminal_paragraph(terminal, STYLE_BOLD, sentence);
  free(heading);
  free(sentence);
  free(workloads);
}

void write_text_overview(FILE *out, const Results *results) {
  Terminal terminal = terminal_of(out);
  print_winners(&terminal, results);
  Overview overview = overview_of(results);
  for (size_t i = 0; i < overview.count; i++) {
    print_group(&terminal, &overview.groups[i]);
  }
  overview_free(&overview);
  fflush(out);
}
