/* For a terminal: each table's figures side by side, in as many blocks as the width needs; and
 * after many tables, their winners and their means. */

#include "support/text.h"
#include "report/captions.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/overview.h"
#include "report/verdict.h"
#include "support/lists.h"
#include "support/terminal.h"

#include <math.h>
#include <stdlib.h>

enum { GAP = 3, BARRED_COLUMNS = 2, LEAST_BAR = 4, WIDEST_BAR = 14 };

typedef struct Column {
  Formatted label;
  FigureCell *cells; /* one for each row */
  double largest;
  int value_width, spread_width, ratio_width, bar_width;
} Column;

typedef struct TextTable {
  Terminal terminal;
  const ResultTable *table;
  int name_width;
} TextTable;

static void widen(int *width, const char *text, int extra) {
  int needed = text[0] != '\0' ? (int)text_length(text) + extra : 0;
  *width = needed > *width ? needed : *width;
}

static FigureCell make_cell(const TextTable *layout, const Row *row, const char *figure) {
  FigureCell cell = figure_cell(layout->table, row, figure);
  Formatted spread = cell.spread;
  if (spread.text[0] != '\0') {
    snprintf(cell.spread.text, sizeof cell.spread.text, "%s%.8s",
             layout->terminal.unicode ? "±" : "+-", spread.text);
  }
  return cell.value.text[0] != '\0' ? cell : (FigureCell){.value = {"-"}};
}

static Column make_column(const TextTable *layout, const char *figure) {
  const ResultTable *table = layout->table;
  Column column = {figure_label(figure), .cells = g_new0(FigureCell, table->row_count)};
  bool has_stars = false;
  for (size_t i = 0; i < table->row_count; i++) {
    FigureCell *cell = &column.cells[i];
    *cell = make_cell(layout, &table->rows[i], figure);
    column.largest = fmax(column.largest, cell->median);
    widen(&column.value_width, cell->value.text, 0);
    widen(&column.spread_width, cell->spread.text, 1);
    has_stars |= g_str_has_suffix(cell->ratio.text, "*");
  }
  for (size_t i = 0; i < table->row_count; i++) {
    Formatted *ratio = &column.cells[i].ratio;
    g_strlcat(ratio->text, has_stars && g_str_has_suffix(ratio->text, "x") ? " " : "",
              sizeof ratio->text);
    widen(&column.ratio_width, ratio->text, 1);
  }
  widen(&column.value_width, column.label.text, -column.spread_width - column.ratio_width);
  return column;
}

static int column_width(const Column *column) {
  int bar = column->bar_width > 0 ? 1 + column->bar_width : 0;
  return column->value_width + column->spread_width + column->ratio_width + bar;
}

static void print_cell(const Terminal *terminal, const Column *column, const FigureCell *cell,
                       bool last) {
  TextStyle style = cell->merit > 0 ? STYLE_GOOD : cell->merit < 0 ? STYLE_BAD : STYLE_PLAIN;
  terminal_put(terminal, STYLE_PLAIN, GAP + column->value_width, cell->value.text);
  bool ends_early = last && column->bar_width == 0 && cell->ratio.text[0] == '\0';
  if (!ends_early || cell->spread.text[0] != '\0') {
    terminal_put(terminal, STYLE_FAINT, column->spread_width, cell->spread.text);
  }
  if (!ends_early) {
    terminal_put(terminal, style, column->ratio_width, cell->ratio.text);
  }
  if (column->bar_width > 0) {
    fputc(' ', terminal->out);
    double fraction = column->largest > 0 ? cell->median / column->largest : 0;
    terminal_bar(terminal, style, column->bar_width, fraction, !last);
  }
}

static void print_block(const TextTable *layout, const Column *columns, size_t count,
                        bool with_marks) {
  const Terminal *terminal = &layout->terminal;
  fprintf(terminal->out, "\n  %*s", layout->name_width, "");
  for (size_t i = 0; i < count; i++) {
    fprintf(terminal->out, "%*s", GAP, "");
    terminal_put(terminal, STYLE_BOLD, i + 1 < count ? -column_width(&columns[i]) : 0,
                 columns[i].label.text);
  }
  fputc('\n', terminal->out);
  for (size_t i = 0; i < layout->table->row_count; i++) {
    const Row *row = &layout->table->rows[i];
    if (row_rounds(row) == 0) {
      continue;
    }
    bool marked = with_marks && row_is_no_worse(layout->table, row);
    terminal_put(terminal, STYLE_GOOD, -2, marked ? "!" : "");
    fputs(row->contender, terminal->out);
    terminal_put(terminal, STYLE_FAINT, (int)text_length(row->contender) - layout->name_width,
                 row_mark(row));
    for (size_t j = 0; j < count; j++) {
      print_cell(terminal, &columns[j], &columns[j].cells[i], j + 1 == count);
    }
    fputc('\n', terminal->out);
  }
}

static void print_figures(const TextTable *layout) {
  g_autoptr(GPtrArray) figures = table_main_figures(layout->table);
  Column *columns = g_new0(Column, figures->len);
  for (size_t i = 0; i < figures->len; i++) {
    columns[i] = make_column(layout, figures->pdata[i]);
  }
  int room = layout->terminal.columns - 2 - layout->name_width;
  int bar =
      (room - column_width(&columns[0]) - column_width(&columns[1])) / BARRED_COLUMNS - GAP - 1;
  columns[0].bar_width = columns[1].bar_width = bar < LEAST_BAR ? 0 : (int)fmin(bar, WIDEST_BAR);
  print_block(layout, columns, BARRED_COLUMNS, true);

  for (size_t first = BARRED_COLUMNS, end = first; first < figures->len; first = end) {
    int used = GAP + column_width(&columns[end++]);
    while (end < figures->len && (used += GAP + column_width(&columns[end])) <= room) {
      end++;
    }
    print_block(layout, columns + first, end - first, false);
  }
  for (size_t i = 0; i < figures->len; i++) {
    free(columns[i].cells);
  }
  free(columns);
}

static void print_remarks(const Terminal *terminal, const ResultTable *table) {
  g_autoptr(GPtrArray) legends = table_legends(table);
  for (guint i = 0; i < legends->len; i++) {
    fputs(i == 0 ? "\n" : "", terminal->out);
    terminal_paragraph(terminal, STYLE_FAINT, legends->pdata[i]);
  }
  bool any = false;
  FOR_EACH_ROW(row, table) {
    if (row->error != NULL || row->note != NULL) {
      fprintf(terminal->out, "%s%s ", any ? "" : "\n", row->contender);
      terminal_put(terminal, STYLE_BAD, 0, row->error != NULL ? "failed" : "note");
      fprintf(terminal->out, ": %s\n", row->error != NULL ? row->error : row->note);
      any = true;
    }
  }
}

/* Its name, and the deciding figure of each row. */
static void write_brief_table(FILE *out, const ResultTable *table) {
  fputs(table->workload, out);
  const char *figure = table_deciding_figure(table);
  FOR_EACH_ROW(row, table) {
    Formatted value = figure_format(figure, summarize(row, figure).median);
    if (row != table_baseline(table)) {
      value = ratio_format(compare_rows(table, row, table_baseline(table), figure).value);
    }
    fprintf(out, row == table->rows ? "   %s %7s" : "   %s %s", row->contender, value.text);
  }
  fputs(table->load > 0 ? "   (under load)\n" : "\n", out);
  fflush(out);
}

void write_text_table(FILE *out, const ResultTable *table, const ResultTable *previous) {
  bool brief = table->brief && !table_has_failures(table);
  if (previous != NULL && !(brief && previous->brief && !table_has_failures(previous))) {
    fputs("\n\n", out);
  }
  if (brief) {
    write_brief_table(out, table);
    return;
  }
  TextTable layout = {.terminal = terminal_of(out), .table = table};
  FOR_EACH_ROW(row, table) {
    widen(&layout.name_width, row_rounds(row) > 0 ? row->contender : "",
          (int)text_length(row_mark(row)));
  }
  terminal_put(&layout.terminal, STYLE_BOLD, 0, table->workload);
  fputc('\n', out);
  if (table_baseline(table) != NULL) {
    g_autofree char *conditions = table_conditions(table);
    terminal_paragraph(&layout.terminal, STYLE_PLAIN, conditions);
    print_figures(&layout);
  }
  print_remarks(&layout.terminal, table);

  g_auto(Verdict) verdict = table_verdict(table);
  fputc('\n', out);
  terminal_paragraph(&layout.terminal, STYLE_BOLD, verdict.sentence);
  if (verdict.advice != NULL) {
    fprintf(out, "  %s\n", verdict.advice->use);
  }
  fflush(out);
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
    widen(&width, table->brief ? "" : table->workload, 0);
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
    widen(&widths[i % grid.columns], grid.cells->pdata[i], 0);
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
  FOR_EACH(const TableGroup, group, groups) {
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
