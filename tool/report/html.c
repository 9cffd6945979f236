/* One page that needs nothing else: no script, no font, no network.
 *
 * It opens with what was run, the answer in a sentence, and a chart of time against memory. */

#include "report/axes.h"
#include "report/captions.h"
#include "report/charts.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/verdict.h"

static const char head[] = "<!DOCTYPE html>\n"
                           "<html lang='en'><head><meta charset='utf-8'>\n"
                           "<meta http-equiv='Content-Security-Policy'"
                           " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                           "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
                           "<style>\n"
#include "style.inc"
                           "</style>\n";

static void put_name(const HtmlPage *page, const char *contender) {
  html_printf(page->out, "<tr><th><span class='c%u'>●</span>&nbsp;%s", page_colour(page, contender),
              contender);
}

static void put_row(const HtmlPage *page, const ResultTable *table, const Row *row,
                    const char *figure, bool with_mark) {
  FigureCell cell = figure_cell(table, row, figure);
  if (cell.value.text[0] != '\0') {
    put_name(page, row->contender);
    fputs(row->model ? " <small>(simulated)</small>" : "", page->out);
    fprintf(page->out, "%s</th><td>%s</td><td class='noise'>%s%s</td><td%s>%s</td></tr>\n",
            with_mark && row_is_no_worse(table, row) ? " <b class='good'>!</b>" : "",
            cell.value.text, cell.spread.text[0] != '\0' ? "±" : "", cell.spread.text,
            cell.merit > 0   ? " class='good'"
            : cell.merit < 0 ? " class='bad'"
                             : "",
            cell.ratio.text);
  }
}

/* A small table for each figure, so that they fit side by side on any screen. */
static void put_figure(const HtmlPage *page, const ResultTable *table, const char *figure,
                       bool is_first) {
  fprintf(page->out, "<table class='figure'><caption>%s%s</caption>\n", figure_label(figure).text,
          table_direction(table, figure) == MORE_IS_BETTER ? " <small>more is better</small>" : "");
  FOR_EACH_ROW(row, table) {
    if (!row_is_aside(table, row)) {
      put_row(page, table, row, figure, is_first);
    }
  }
  if (table_has_rows_aside(table)) {
    fputs("<tbody class='aside'><tr><th colspan='4'><small>For reference, and not in the verdict"
          "</small></th></tr>\n",
          page->out);
  }
  FOR_EACH_ROW(row, table) {
    if (row_is_aside(table, row)) {
      put_row(page, table, row, figure, is_first);
    }
  }
  fputs("</table>\n", page->out);
}

static void put_remarks(FILE *out, const ResultTable *table) {
  g_auto(Verdict) verdict = table_verdict(table);
  if (verdict.advice != NULL) {
    /* Unlike other text, that of a field can be selected from the keyboard. */
    html_printf(out, "<label>To run on %s:<textarea readonly>\n%s</textarea></label>\n",
                verdict.advice->contender, verdict.advice->use);
  }
  FOR_EACH_ROW(row, table) {
    if (row->error != NULL) {
      html_printf(out, "<p>%s <b class='bad'>failed</b>: %s</p>\n", row->contender, row->error);
    } else if (row->note != NULL) {
      html_printf(out, "<p>%s: %s</p>\n", row->contender, row->note);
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
  g_autoptr(GPtrArray) figures = table_main_figures(table);
  g_autoptr(GPtrArray) legends = table_legends(table);
  g_autofree char *conditions = table_conditions(table);
  fputs("<div class='columns'>\n", out);
  chart_time_against_memory(page, table);
  fputs("<div class='stack'>\n", out);
  for (guint i = 0; i < LEADING_FIGURES; i++) {
    put_figure(page, table, figures->pdata[i], i == 0);
  }
  html_printf(out, "<small class='legend'>%s.<br>± half the interquartile range", conditions);
  for (guint i = 0; i < legends->len; i++) {
    html_printf(out, "<br>%s", (char *)legends->pdata[i]);
  }
  fprintf(out, "<br>%s</small></div></div>\n",
          table_measured_count(table, true) > 0 ? simulated_legend : "");
  put_remarks(out, table);
  fputs("<div class='columns narrow'>\n", out);
  for (guint i = LEADING_FIGURES; i < figures->len; i++) {
    put_figure(page, table, figures->pdata[i], false);
  }
  fputs("</div><div class='columns'>\n", out);
  chart_memory_over_time(page, table);
  fputs("<div class='stack'>\n", out);
  for (guint i = 0; i < LEADING_FIGURES && row_rounds(table_baseline(table)) > 1; i++) {
    chart_each_run(page, table, figures->pdata[i]);
  }
  fputs("</div></div>\n", out);
}

static void put_grid(const HtmlPage *page, const TableGroup *group, bool against_peers) {
  g_auto(Grid) grid = group_grid(group, against_peers);
  g_assert(grid.columns > 0);
  html_printf(page->out, "<table><caption>%s</caption><thead><tr>", grid.caption);
  for (guint i = 0; i < grid.cells->len; i++) {
    const char *cell = grid.cells->pdata[i];
    if (i >= grid.columns && i % grid.columns == 0) {
      fputs(i == grid.columns ? "<tbody>\n" : "\n", page->out);
      put_name(page, cell);
    } else {
      html_printf(page->out, i < grid.columns ? "<th>%s</th>" : "<td>%s</td>", cell);
    }
  }
  fputs("</table>\n", page->out);
}

static void put_group(const HtmlPage *page, const TableGroup *group) {
  g_autofree char *sentence = group_sentence(group);
  g_autofree char *workloads = tables_workloads(group->tables);
  html_printf(page->out, "<p class='verdict'>%s</p>\n<div class='columns'>\n", sentence);
  chart_means(page, group);
  fputs("<div class='stack'>\n", page->out);
  put_grid(page, group, false);
  put_grid(page, group, true);
  html_printf(page->out, "<small>The workloads are from %s.</small></div></div>\n", workloads);
}

/* With means to open the page, each table is folded away behind its verdict. */
static void put_tables(const HtmlPage *page, const Results *results, bool folded) {
  FILE *out = page->out;
  if (folded) {
    fputs("<h2>Each workload</h2>\n", out);
  } else if (results->table_count > 1) {
    g_autofree char *sentence = wins_sentence(results);
    html_printf(out, "<p class='verdict'>%s</p>\n", sentence);
  }
  FOR_EACH_TABLE(table, results) {
    g_auto(Verdict) verdict = table_verdict(table);
    const char *load = table->load > 0 ? " under load" : "";
    if (folded) {
      html_printf(out, "<details><summary><code>%s</code>%s %s <b class='bad'>%s</b></summary>\n",
                  table->workload, load, verdict.sentence,
                  table_has_failures(table) ? "Some failed." : "");
    } else {
      if (results->table_count > 1) {
        html_printf(out, "<h2><code>%s</code>%s</h2>\n", table->workload, load);
      }
      html_printf(out, "<p class='verdict'>%s</p>\n", verdict.sentence);
    }
    put_table(page, table);
    fputs(folded ? "</details>\n" : "", out);
  }
}

void write_html(FILE *out, const Results *results) {
  g_autoptr(GPtrArray) contenders = g_ptr_array_new();
  HtmlPage page = {out, contenders};
  FOR_EACH_TABLE(table, results) {
    FOR_EACH_ROW(row, table) {
      page_colour(&page, row->contender);
    }
  }
  g_autofree char *title = results_title(results);
  g_autofree char *provenance = results_provenance(results);
  g_autoptr(GPtrArray) groups = overview_of(results);
  fputs(head, out);
  html_printf(out, "<title>%s</title></head><body>\n<h1>%s</h1>\n", title, title);
  for (guint i = 0; i < groups->len; i++) {
    put_group(&page, groups->pdata[i]);
  }
  put_tables(&page, results, groups->len > 0);
  html_printf(out, "<footer>%s</footer></body></html>\n", provenance);
}
