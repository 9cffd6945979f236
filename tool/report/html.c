/* One page that needs nothing else: no script, no font, no network.
 *
 * It opens with what was run, the answer in a sentence, and a chart of time against memory. */

#include "report/captions.h"
#include "report/charts.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/grid.h"
#include "report/verdict.h"

#include <stdlib.h>

static const char head[] = "<!DOCTYPE html>\n"
                           "<html lang='en'><head><meta charset='utf-8'>\n"
                           "<meta http-equiv='Content-Security-Policy'"
                           " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                           "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
                           "<style>\n"
#include "style.inc"
                           "</style>\n";

static void put_element(FILE *out, const char *open, const char *text, const char *close) {
  fputs(open, out);
  html_put_text(out, text);
  fputs(close, out);
}

static void put_name(const HtmlPage *page, const char *contender) {
  fprintf(page->out, "<tr><th><span class='c%u'>●</span>", page_colour(page, contender));
  put_element(page->out, "&nbsp;", contender, "");
}

static void put_row(const HtmlPage *page, const ResultTable *table, const Row *row,
                    const char *figure, bool with_mark) {
  FILE *out = page->out;
  FigureSummary summary = summarize(row, figure);
  Formatted spread = spread_format(&summary);
  Ratio ratio = compare_rows(table, row, table_baseline(table), figure);
  int merit = ratio_merit(table, figure, &ratio);
  put_name(page, row->contender);
  fprintf(out, "%s%s</th><td>%s</td>", row->model ? " <small>(simulated)</small>" : "",
          with_mark && row_is_no_worse(table, row) ? " <b class='good'>!</b>" : "",
          figure_format(figure, summary.median).text);
  if (spread_is_unknown(&summary)) {
    fputs("<td class='noise'>too few runs to tell</td>", out);
  } else {
    fprintf(out, "<td class='noise'>%s%s</td>", spread.text[0] != '\0' ? "±" : "", spread.text);
  }
  fprintf(out, "<td%s>%s</td></tr>\n",
          merit > 0   ? " class='good'"
          : merit < 0 ? " class='bad'"
                      : "",
          row != table_baseline(table) ? ratio_format(&ratio).text : "");
}

/* A small table for each figure, so that they fit side by side on any screen. */
static void put_figures(const HtmlPage *page, const ResultTable *table, const Words *figures,
                        size_t first, size_t end) {
  for (size_t i = first; i < end; i++) {
    const char *figure = figures->items[i];
    put_element(page->out, "<table class='figure'><caption>", figure_label(figure).text, "");
    fprintf(page->out, "%s</caption>\n",
            table_direction(table, figure) == MORE_IS_BETTER ? " <small>more is better</small>"
                                                             : "");
    for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
      if (summarize(row, figure).count > 0) {
        put_row(page, table, row, figure, i == 0);
      }
    }
    fputs("</table>\n", page->out);
  }
}

static void put_remarks(FILE *out, const ResultTable *table) {
  Verdict verdict = table_verdict(table);
  if (verdict.advice != NULL) {
    put_element(out, "<p>To run on ", verdict.advice->contender, ":</p>");
    put_element(out, "<pre>", verdict.advice->use, "</pre>\n");
  }
  free(verdict.sentence);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->error != NULL || row->note != NULL) {
      put_element(out, "<p>", row->contender, row->error ? " <b class='bad'>failed</b>" : "");
      put_element(out, ": ", row->error != NULL ? row->error : row->note, "</p>\n");
    }
  }
}

/* All that follows a table's verdict. */
static void put_table(const HtmlPage *page, const ResultTable *table) {
  enum { LEADING_FIGURES = 2 };
  FILE *out = page->out;
  if (table_baseline(table) == NULL) {
    put_remarks(out, table);
    return;
  }
  Words figures = table_main_figures(table);
  char *conditions = table_conditions(table);
  fputs("<div class='columns'>\n", out);
  chart_time_against_memory(page, table);
  fputs("<div class='stack'>\n", out);
  put_figures(page, table, &figures, 0, LEADING_FIGURES);
  put_element(out, "<small>", conditions, "; medians, and ratios to ");
  put_element(out, "", table_baseline(table)->contender, ".</small></div></div>\n");
  if (table_model_count(table) > 0) {
    put_element(out, "<p>", simulated_legend, "</p>\n");
  }
  put_remarks(out, table);
  fputs("<div class='columns narrow'>\n", out);
  put_figures(page, table, &figures, LEADING_FIGURES, figures.count);
  fputs("</div><div class='columns'>\n", out);
  chart_memory_over_time(page, table);
  fputs("<div class='stack'>\n", out);
  for (size_t i = 0; i < LEADING_FIGURES && table_baseline(table)->sample_count > 1; i++) {
    chart_each_run(page, table, figures.items[i]);
  }
  fputs("</div></div>\n", out);
  free(conditions);
  words_free(&figures);
}

static void put_verdict(FILE *out, const char *open, const ResultTable *table, const char *close) {
  Verdict verdict = table_verdict(table);
  put_element(out, open, verdict.sentence, close);
  free(verdict.sentence);
}

static void put_grid(const HtmlPage *page, const Grid *grid) {
  FILE *out = page->out;
  put_element(out, "<table><caption>", grid->caption, "</caption><thead><tr>");
  for (size_t i = 0; i < grid->columns; i++) {
    put_element(out, "<th>", grid->cells.items[i], "</th>");
  }
  fputs("</tr></thead>\n", out);
  for (size_t first = grid->columns; first < grid->cells.count; first += grid->columns) {
    put_name(page, grid->cells.items[first]);
    fputs("</th>", out);
    for (size_t i = 1; i < grid->columns; i++) {
      put_element(out, "<td>", grid->cells.items[first + i], "</td>");
    }
    fputs("</tr>\n", out);
  }
  fputs("</table>\n", out);
}

static void put_group(const HtmlPage *page, const TableGroup *group) {
  char *sentence = group_sentence(group), *workloads = group_workloads(group);
  put_element(page->out, "<p class='verdict'>", sentence, "</p>\n<div class='columns'>\n");
  chart_means(page, group);
  fputs("<div class='stack'>\n", page->out);
  Grid grids[GRIDS_IN_A_GROUP];
  grids_of_group(group, grids);
  for (size_t i = 0; i < GRIDS_IN_A_GROUP; i++) {
    put_grid(page, &grids[i]);
    grid_free(&grids[i]);
  }
  put_element(page->out, "<small>The workloads are from ", workloads, ".</small></div></div>\n");
  free(workloads);
  free(sentence);
}

static void put_heading(FILE *out, const char *open, const ResultTable *table, const char *close) {
  fputs(open, out);
  put_element(out, "<code>", table->workload, table->load > 0 ? "</code> under load" : "</code>");
  fputs(close, out);
}

/* With means to open the page, each table is folded away behind its verdict. */
static void put_folded_tables(const HtmlPage *page, const Results *results) {
  fputs("<h2>Each workload</h2>\n", page->out);
  for (size_t i = 0; i < results->table_count; i++) {
    const ResultTable *table = &results->tables[i];
    put_heading(page->out, "<details><summary>", table, " ");
    put_verdict(page->out, "", table,
                table_has_failures(table) ? " <b class='bad'>Some failed.</b>" : "");
    fputs("</summary>\n", page->out);
    put_table(page, table);
    fputs("</details>\n", page->out);
  }
}

static void put_open_tables(const HtmlPage *page, const Results *results) {
  if (results->table_count > 1) {
    char *sentence = wins_sentence(results);
    put_element(page->out, "<p class='verdict'>", sentence, "</p>\n");
    free(sentence);
  }
  for (size_t i = 0; i < results->table_count; i++) {
    if (results->table_count > 1) {
      put_heading(page->out, "<h2>", &results->tables[i], "</h2>\n");
    }
    put_verdict(page->out, "<p class='verdict'>", &results->tables[i], "</p>\n");
    put_table(page, &results->tables[i]);
  }
}

void write_html(FILE *out, const Results *results) {
  HtmlPage page = {.out = out};
  for (const ResultTable *table = results->tables; table < results->tables + results->table_count;
       table++) {
    for (size_t i = 0; i < table->row_count; i++) {
      words_add_new(&page.contenders, table->rows[i].contender);
    }
  }
  char *title = results_title(results), *provenance = results_provenance(results);
  fputs(head, out);
  put_element(out, "<title>", title, "</title></head><body>\n");
  put_element(out, "<h1>", title, "</h1>\n");
  Overview overview = overview_of(results);
  for (size_t i = 0; i < overview.count; i++) {
    put_group(&page, &overview.groups[i]);
  }
  (overview.count > 0 ? put_folded_tables : put_open_tables)(&page, results);
  fprintf(out, "<footer><p>! means %s.<br>~ means %s.<br>± is half the interquartile range.</p>\n",
          no_worse_legend, unclear_legend);
  put_element(out, "<p>", provenance, "</p></footer></body></html>\n");
  overview_free(&overview);
  words_free(&page.contenders);
  free(provenance);
  free(title);
}
