/* What a terminal shows after many tables: their winners, and their means. */

#include "report/captions.h"
#include "report/formats.h"
#include "report/overview.h"
#include "report/terminal.h"
#include "report/verdict.h"
#include "support/text.h"

#include <glib.h>
#include <stdlib.h>

enum { GAP = 3 };

static int wider(int width, const char *text) {
  return (int)text_length(text) > width ? (int)text_length(text) : width;
}

static void print_winner(const Terminal *terminal, const ResultTable *table, int width) {
  g_auto(Verdict) verdict = table_verdict(table);
  fputs("  ", terminal->out);
  terminal_put(terminal, STYLE_PLAIN, -(width + GAP), table->workload);
  if (verdict.winner != NULL) {
    g_autofree char *price = winner_price(table, verdict.winner);
    fprintf(terminal->out, "%s%s%s%s", verdict.winner->contender,
            table_measured_count(table, false) > 0 ? row_mark(verdict.winner) : "",
            price != NULL ? ", with " : "", price != NULL ? price : "");
  } else {
    terminal_put(terminal, STYLE_FAINT, 0, "no clear winner");
  }
  fputs(table->load > 0 ? " (under load)\n" : "\n", terminal->out);
}

static void print_winners(const Terminal *terminal, const Results *results) {
  int width = 0, count = 0;
  FOR_EACH_TABLE(table, results) {
    width = table->brief ? width : wider(width, table->workload);
    count += !table->brief;
  }
  if (count <= 2) {
    return;
  }
  terminal_paragraph(terminal, STYLE_BOLD, "\n\nWinners");
  FOR_EACH_TABLE(table, results) {
    if (!table->brief) {
      print_winner(terminal, table, width);
    }
  }
}

static void print_grid(const Terminal *terminal, const TableGroup *group, bool against_peers) {
  g_auto(Grid) grid = group_grid(group, against_peers);
  g_autofree int *widths = g_new0(int, grid.columns);
  for (guint i = 0; i < grid.cells->len; i++) {
    widths[i % grid.columns] = wider(widths[i % grid.columns], grid.cells->pdata[i]);
  }
  fputc('\n', terminal->out);
  terminal_paragraph(terminal, STYLE_PLAIN, grid.caption);
  for (guint i = 0; i < grid.cells->len; i++) {
    guint column = i % grid.columns;
    fputs(column == 0 ? "  " : "", terminal->out);
    terminal_put(terminal, i < grid.columns ? STYLE_BOLD : STYLE_PLAIN,
                 column == 0 ? -widths[0] : GAP + widths[column],
                 i > 0 ? grid.cells->pdata[i] : "");
    fputs(column + 1 == grid.columns ? "\n" : "", terminal->out);
  }
}

void write_text_overview(FILE *out, const Results *results) {
  Terminal terminal = terminal_of(out);
  print_winners(&terminal, results);
  g_autoptr(GPtrArray) groups = overview_of(results);
  for (guint i = 0; i < groups->len; i++) {
    const TableGroup *group = groups->pdata[i];
    g_autofree char *workloads = tables_workloads(group->tables);
    g_autofree char *heading = g_strconcat("\n\nSummary of ", workloads, NULL);
    g_autofree char *sentence = group_sentence(group);
    terminal_paragraph(&terminal, STYLE_BOLD, heading);
    print_grid(&terminal, group, false);
    print_grid(&terminal, group, true);
    fputc('\n', out);
    terminal_paragraph(&terminal, STYLE_BOLD, sentence);
  }
  fflush(out);
}
