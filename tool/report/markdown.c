/* GitHub-flavoured Markdown, to paste into a pull request or a manual. */

#include "report/captions.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/grid.h"
#include "report/verdict.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Whether `next` would start a list, or make a bare address into a link. */
static bool starts_something(const char *text, const char *next) {
  size_t lead = strspn(text, " 0123456789");
  bool list = next == text + lead && strchr("-+=.)", *next) != NULL;
  bool address = strncmp(next, "://", 3) == 0 ||
                 (*next == '.' && next - text >= 3 && strncasecmp(next - 3, "www", 3) == 0);
  return list || address;
}

static void put_text(FILE *out, const char *text) {
  text += strspn(text, " ");
  for (const char *next = text; *next != '\0'; next++) {
    if (strchr("<>&", *next) != NULL) {
      fputs(*next == '<' ? "&lt;" : *next == '>' ? "&gt;" : "&amp;", out);
    } else {
      bool special = strchr("\\`*_[]|~#$!@", *next) != NULL || starts_something(text, next);
      fprintf(out, special ? "\\%c" : "%c", *next);
    }
  }
}

/* Indented, because no text can end such a block, as it could a fenced one. */
static void put_code(FILE *out, const char *code) {
  fputs("\n    ", out);
  for (; *code != '\0'; code++) {
    fprintf(out, *code == '\n' ? "%c    " : "%c", *code);
  }
  fputc('\n', out);
}

static void put_cell(FILE *out, const ResultTable *table, const Row *row, const char *figure) {
  FigureSummary summary = summarize(row, figure);
  if (summary.count > 0) {
    Formatted spread = spread_format(&summary);
    fprintf(out, " %s%s%s", figure_format(figure, summary.median).text, spread.text[0] ? " ±" : "",
            spread.text);
    Ratio ratio = compare_rows(table, row, table_baseline(table), figure);
    Formatted text = ratio_format(&ratio);
    if (row != table_baseline(table) && text.text[0] != '\0') {
      fprintf(out, " (%s%s)", text.text[0] == '~' ? "\\" : "", text.text);
    }
  }
  fputs(" |", out);
}

static void put_figures(FILE *out, const ResultTable *table) {
  char *conditions = table_conditions(table);
  fputs("\nMedians of ", out);
  put_text(out, conditions);
  fputs(", and ratios to ", out);
  free(conditions);
  put_text(out, table_baseline(table)->contender);
  Words figures = table_main_figures(table);
  fputs(".\n\n| Contender |", out);
  for (size_t i = 0; i < figures.count; i++) {
    fprintf(out, " %s |", figure_label(figures.items[i]).text);
  }
  fputs("\n| --- |", out);
  for (size_t i = 0; i < figures.count; i++) {
    fputs(" ---: |", out);
  }
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->sample_count > 0) {
      fputs("\n| ", out);
      put_text(out, row->contender);
      fputs(row_mark(row), out);
      fputs(row_is_no_worse(table, row) ? " **!** |" : " |", out);
      for (size_t i = 0; i < figures.count; i++) {
        put_cell(out, table, row, figures.items[i]);
      }
    }
  }
  fputc('\n', out);
  if (table_model_count(table) > 0) {
    fprintf(out, "\n%s\n", simulated_legend);
  }
  words_free(&figures);
}

static void put_table(FILE *out, const ResultTable *table) {
  fputs("## ", out);
  put_text(out, table->workload);
  fputc('\n', out);
  if (table_baseline(table) != NULL) {
    put_figures(out, table);
  }
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->error != NULL || row->note != NULL) {
      fputc('\n', out);
      put_text(out, row->contender);
      fputs(row->error != NULL ? " **failed**: " : ": ", out);
      put_text(out, row->error != NULL ? row->error : row->note);
      fputc('\n', out);
    }
  }
  Verdict verdict = table_verdict(table);
  fputc('\n', out);
  put_text(out, verdict.sentence);
  fputc('\n', out);
  if (verdict.advice != NULL) {
    put_code(out, verdict.advice->use);
  }
  fputc('\n', out);
  free(verdict.sentence);
}

static void put_grid(FILE *out, const Grid *grid) {
  put_text(out, grid->caption);
  fputs(":\n\n", out);
  for (size_t i = 0; i < grid->cells.count; i++) {
    fputs(i % grid->columns == 0 ? "| " : " ", out);
    bool number = i >= grid->columns && i % grid->columns != 0;
    const char *cell = grid->cells.items[i];
    size_t plain = number ? strspn(cell, "0123456789.x ") : 0;
    fprintf(out, "%.*s", (int)plain, cell);
    put_text(out, cell + plain);
    fputs((i + 1) % grid->columns == 0 ? " |\n" : " |", out);
    for (size_t j = 0; i + 1 == grid->columns && j <= grid->columns; j++) {
      fputs(j == 0 ? "| --- " : j < grid->columns ? "| ---: " : "|\n", out);
    }
  }
  fputc('\n', out);
}

static void put_group(FILE *out, const TableGroup *group) {
  char *workloads = group_workloads(group), *sentence = group_sentence(group);
  fputs("## Summary of ", out);
  put_text(out, workloads);
  fputs("\n\n", out);
  put_text(out, sentence);
  fputs("\n\n", out);
  Grid grids[GRIDS_IN_A_GROUP];
  grids_of_group(group, grids);
  for (size_t i = 0; i < GRIDS_IN_A_GROUP; i++) {
    put_grid(out, &grids[i]);
    grid_free(&grids[i]);
  }
  free(sentence);
  free(workloads);
}

void write_markdown(FILE *out, const Results *results) {
  Overview overview = overview_of(results);
  for (size_t i = 0; i < overview.count; i++) {
    put_group(out, &overview.groups[i]);
  }
  overview_free(&overview);
  for (size_t i = 0; i < results->table_count; i++) {
    put_table(out, &results->tables[i]);
  }
  fprintf(out, "---\n\n`!` %s. `~` %s. `?` %s.\n\n", no_worse_legend, unclear_legend,
          unknown_legend);
  char *provenance = results_provenance(results);
  put_text(out, provenance);
  fputc('\n', out);
  free(provenance);
}
