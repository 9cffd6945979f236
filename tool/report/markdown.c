/* GitHub-flavoured Markdown, to paste into a pull request or a manual. */

#include "report/captions.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/overview.h"
#include "report/verdict.h"
#include "support/lists.h"

#include <string.h>

/* Whether `next` would start a list, or make a bare address into a link. */
static bool starts_something(const char *text, const char *next) {
  size_t lead = strspn(text, " 0123456789");
  bool list = next == text + lead && strchr("-+=.)", *next) != NULL;
  bool address = strncmp(next, "://", 3) == 0 ||
                 (*next == '.' && next - text >= 3 && strncasecmp(next - 3, "www", 3) == 0);
  return list || address;
}

static void put_text(FILE *out, const char *before, const char *text, const char *after) {
  fputs(before, out);
  text += strspn(text, " ");
  for (const char *next = text; *next != '\0'; next++) {
    if (strchr("<>&", *next) != NULL) {
      fputs(*next == '<' ? "&lt;" : *next == '>' ? "&gt;" : "&amp;", out);
    } else {
      bool special = strchr("\\`*_[]|~#$!@", *next) != NULL || starts_something(text, next);
      fprintf(out, special ? "\\%c" : "%c", *next);
    }
  }
  fputs(after, out);
}

static void put_rule(FILE *out, guint columns) {
  fputs("| --- |", out);
  for (guint i = 1; i < columns; i++) {
    fputs(" ---: |", out);
  }
  fputc('\n', out);
}

static void put_cell(FILE *out, FigureCell cell) {
  fprintf(out, " %s%s%s", cell.value.text, cell.spread.text[0] ? " ±" : "", cell.spread.text);
  if (cell.ratio.text[0] != '\0') {
    g_autoptr(GString) ratio = g_string_new(cell.ratio.text);
    g_string_replace(ratio, "~", "\\~", 0);
    g_string_replace(ratio, "*", "\\*", 0);
    fprintf(out, " (%s)", ratio->str);
  }
  fputs(" |", out);
}

static void put_figures(FILE *out, const ResultTable *table) {
  g_autofree char *conditions = table_conditions(table);
  g_autoptr(GPtrArray) figures = table_main_figures(table);
  put_text(out, "\n", conditions, ".\n\n| Contender |");
  for (guint i = 0; i < figures->len; i++) {
    fprintf(out, " %s |", figure_label(figures->pdata[i]).text);
  }
  fputc('\n', out);
  put_rule(out, 1 + figures->len);
  FOR_EACH_ROW(row, table) {
    if (row_rounds(row) > 0) {
      put_text(out, "| ", row->contender, row_mark(row));
      fputs(row_is_no_worse(table, row) ? " **!** |" : " |", out);
      for (guint i = 0; i < figures->len; i++) {
        put_cell(out, figure_cell(table, row, figures->pdata[i]));
      }
      fputc('\n', out);
    }
  }
  g_autoptr(GPtrArray) legends = table_legends(table);
  for (guint i = 0; i < legends->len; i++) {
    const char *legend = legends->pdata[i];
    fprintf(out, "%s`%c`%s.\n", i == 0 ? "\n" : "", legend[0], legend + 1);
  }
  if (table_measured_count(table, true) > 0) {
    fprintf(out, "\n%s\n", simulated_legend);
  }
}

static void put_table(FILE *out, const ResultTable *table) {
  put_text(out, "## ", table->workload, "\n");
  if (table_baseline(table) != NULL) {
    put_figures(out, table);
  }
  FOR_EACH_ROW(row, table) {
    if (row->error != NULL || row->note != NULL) {
      put_text(out, "\n", row->contender, row->error != NULL ? " **failed**" : "");
      put_text(out, ": ", row->error != NULL ? row->error : row->note, "\n");
    }
  }
  g_auto(Verdict) verdict = table_verdict(table);
  put_text(out, "\n", verdict.sentence, "\n\n");
  if (verdict.advice != NULL) {
    /* Indented, because no text can end such a block, as it could a fenced one. */
    g_autoptr(GString) code = g_string_new(verdict.advice->use);
    g_string_replace(code, "\n", "\n    ", 0);
    fprintf(out, "    %s\n\n", code->str);
  }
}

static void put_grid(FILE *out, const TableGroup *group, bool against_peers) {
  g_auto(Grid) grid = group_grid(group, against_peers);
  put_text(out, "", grid.caption, ":\n\n");
  for (guint first = 0; first < grid.cells->len; first += grid.columns) {
    for (guint column = 0; column < grid.columns; column++) {
      const char *cell = grid.cells->pdata[first + column];
      size_t plain = first > 0 && column > 0 ? strspn(cell, "0123456789.x ") : 0;
      fprintf(out, "| %.*s", (int)plain, cell);
      put_text(out, "", cell + plain, " ");
    }
    fputs("|\n", out);
    if (first == 0) {
      put_rule(out, grid.columns);
    }
  }
  fputc('\n', out);
}

void write_markdown(FILE *out, const Results *results) {
  g_autoptr(GPtrArray) groups = overview_of(results);
  FOR_EACH(const TableGroup, group, groups) {
    g_autofree char *workloads = tables_workloads(group->tables);
    g_autofree char *sentence = group_sentence(group);
    put_text(out, "## Summary of ", workloads, "\n\n");
    put_text(out, "", sentence, "\n\n");
    put_grid(out, group, false);
    put_grid(out, group, true);
  }
  FOR_EACH_TABLE(table, results) {
    put_table(out, table);
  }
  g_autofree char *provenance = results_provenance(results);
  put_text(out, "---\n\n", provenance, "\n");
}
