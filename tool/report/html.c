/* One page that needs nothing else: no script, no font, no network. */

#include "report/captions.h"
#include "report/charts.h"
#include "report/figure.h"
#include "report/formats.h"
#include "report/verdict.h"

#include <stdlib.h>

/* Figures side by side: as many as fit the page. */
enum { COLUMNS = 5 };

static const char head[] =
    "<!DOCTYPE html>\n"
    "<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta http-equiv='Content-Security-Policy'"
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<title>Croft report</title>\n"
    "<style>\n"
    ":root { color-scheme: light dark; --ink: #1d2329; --faint: #626c77; --rule: #e1e5ea;\n"
    "  --paper: #fff; --shade: #f3f5f7; --good: #14733a; --bad: #b3261e }\n"
    "@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ec; --faint: #9aa4af;\n"
    "  --rule: #323a43; --paper: #15191d; --shade: #20262c; --good: #5fd08a; --bad: #ff8a80 } }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
    "  max-width: 1100px; margin: 0 auto; padding: 8px 24px }\n"
    "section { margin-bottom: 40px }\n"
    "h2 { font: 600 20px ui-monospace, monospace; margin: 20px 0 6px; overflow-wrap: anywhere }\n"
    "p { margin: 8px 0; overflow-wrap: anywhere }\n"
    ".verdict { font-size: 17px; font-weight: 600 }\n"
    "pre { background: var(--shade); padding: 8px 12px; border-radius: 6px; margin: 8px 0;\n"
    "  white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }\n"
    "small, footer { color: var(--faint); font-size: 12px; font-weight: 400 }\n"
    ".charts { display: grid; gap: 8px 28px; margin-top: 18px;\n"
    "  grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }\n"
    "figure { margin: 0 } figcaption { font-weight: 600 }\n"
    "svg { width: 100%; font-size: 12px } text { fill: var(--ink) } .tick { fill: var(--faint) }\n"
    "text { stroke: var(--paper); stroke-width: 3; paint-order: stroke }\n"
    ".grid { stroke: var(--rule) } .leader { stroke: currentColor }\n"
    ".frontier { stroke: var(--faint); stroke-dasharray: 4 3; fill: none }\n"
    "circle { fill: currentColor } .run { opacity: .5 }\n"
    ".best, .beaten, polyline { stroke: currentColor; stroke-width: 2 }\n"
    ".beaten { fill: var(--paper) } .median { stroke: var(--ink); stroke-width: 2 }\n"
    "polyline { fill: none; stroke-linejoin: round } polyline:hover { stroke-width: 4 }\n"
    ".c0 { color: #7b8794 } .c1 { color: #009e73 } .c2 { color: #2b7bd6 } .c3 { color: #e08b00 }\n"
    ".c4 { color: #cc5fa0 } .c5 { color: #8461d6 } .c6 { color: #d5502a } .c7 { color: #29a9c4 }\n"
    ".c8 { color: #96a11c } .c9 { color: #9c6b4f }\n"
    ".figures { overflow-x: auto; margin-bottom: 12px }\n"
    "table { border-collapse: collapse; width: 100%; font-size: 13px;\n"
    "  font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 4px 8px; text-align: right; white-space: nowrap;\n"
    "  border-bottom: 1px solid var(--rule) }\n"
    "th:first-child { text-align: left }\n"
    ".ratio { display: inline-block; min-width: 3.9em }\n"
    ".good { color: var(--good) } .bad { color: var(--bad) }\n"
    "</style></head><body>\n";

static void put_element(FILE *out, const char *open, const char *text, const char *close) {
  fputs(open, out);
  html_put_text(out, text);
  fputs(close, out);
}

static void put_cell(FILE *out, const ResultTable *table, const Row *row, const char *figure) {
  FigureSummary summary = summarize(row, figure);
  fputs("<td>", out);
  if (summary.count > 0) {
    Formatted spread = spread_format(&summary);
    Ratio ratio = compare_rows(table, row, table_baseline(table), figure);
    fprintf(out, "%s <small>%s%s</small> <span class='ratio%s'>%s</span>",
            figure_format(figure, summary.median).text, spread.text[0] ? "±" : "", spread.text,
            ratio.difference == DIFFERENCE_LOWER    ? " good"
            : ratio.difference == DIFFERENCE_HIGHER ? " bad"
                                                    : "",
            row != table_baseline(table) ? ratio_format(&ratio).text : "");
  }
  fputs("</td>", out);
}

static void put_caption(FILE *out, const ResultTable *table) {
  char *conditions = table_conditions(table);
  put_element(out, "<p><small>", conditions, "; medians, and ratios to ");
  put_element(out, "", table_baseline(table)->contender, "</small></p>\n");
  free(conditions);
}

static void put_figures(FILE *out, const ResultTable *table, const Words *figures) {
  fputs("<div class='figures'><table><tr><th>Contender</th>", out);
  for (size_t i = 0; i < figures->count; i++) {
    put_element(out, "<th>", figure_label(figures->items[i]).text, "</th>");
  }
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->sample_count > 0) {
      fprintf(out, "</tr>\n<tr><th><span class='c%u'>●</span>", chart_colour(table, row));
      put_element(out, " ", row->contender,
                  row_is_no_worse(table, row) ? " <span class='good'>!</span></th>" : "</th>");
      for (size_t i = 0; i < figures->count; i++) {
        put_cell(out, table, row, figures->items[i]);
      }
    }
  }
  fputs("</tr></table></div>\n", out);
}

static void put_measurements(FILE *out, const ResultTable *table) {
  Words figures = table_main_figures(table);
  put_caption(out, table);
  for (size_t first = 0; first < figures.count; first += COLUMNS) {
    size_t left = figures.count - first;
    put_figures(out, table, &(Words){figures.items + first, left < COLUMNS ? left : COLUMNS});
  }
  fputs("<div class='charts'>\n", out);
  chart_time_against_memory(out, table);
  chart_memory_over_time(out, table);
  chart_each_run(out, table, figures.items[0]);
  chart_each_run(out, table, figures.items[1]);
  fputs("</div>\n", out);
  words_free(&figures);
}

static void put_section(FILE *out, const ResultTable *table) {
  put_element(out, "<section><h2>", table->workload, "</h2>\n");
  Verdict verdict = table_verdict(table);
  put_element(out, "<p class='verdict'>", verdict.sentence, "</p>\n");
  if (verdict.advice != NULL) {
    put_element(out, "<pre>", verdict.advice->use, "</pre>\n");
  }
  free(verdict.sentence);
  for (const Row *row = table->rows; row < table->rows + table->row_count; row++) {
    if (row->error != NULL || row->note != NULL) {
      put_element(out, "<p>", row->contender, row->error ? " <b class='bad'>failed</b>" : "");
      put_element(out, ": ", row->error != NULL ? row->error : row->note, "</p>\n");
    }
  }
  if (table_baseline(table) != NULL) {
    put_measurements(out, table);
  }
  fputs("</section>\n", out);
}

void write_html(FILE *out, const Results *results) {
  fputs(head, out);
  for (size_t i = 0; i < results->table_count; i++) {
    put_section(out, &results->tables[i]);
  }
  fprintf(out, "<footer><p>! %s. ~ %s.</p>\n", no_worse_legend, unclear_legend);
  char *provenance = results_provenance(results);
  put_element(out, "<p>", provenance, "</p></footer></body></html>\n");
  free(provenance);
}
