/* One line for each row of each table, in base units. */

#include "report/figure.h"
#include "report/formats.h"
#include "report/verdict.h"
#include "support/lists.h"

#include <math.h>
#include <string.h>

static void put_text(FILE *out, const char *text) {
  text = text != NULL ? text : "";
  /* A spreadsheet would take these for a formula, even within quotes. */
  char first = text[strspn(text, " ")];
  bool formula = first != '\0' && strchr("=+-@", first) != NULL;
  bool quoted = strpbrk(text, ",;\" ") != NULL;
  fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
  for (; *text != '\0'; text++) {
    fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
  }
  fputs(quoted ? "\"" : "", out);
}

static void put_number(FILE *out, double value) {
  fputc(',', out);
  if (!isnan(value)) {
    fprintf(out, value == floor(value) ? "%.0f" : "%.6g", value);
  }
}

static void put_row(FILE *out, const ResultTable *table, const Row *row, const GPtrArray *figures) {
  put_text(out, table->workload);
  fprintf(out, ",%u,", table->load);
  put_text(out, row->contender);
  fputc(',', out);
  put_text(out, row->error);
  put_number(out, row->error == NULL ? (double)row_rounds(row) : NAN);
  fprintf(out, ",%s", row->error != NULL ? "" : row_is_no_worse(table, row) ? "yes" : "no");
  for (size_t i = 0; i < figures->len; i++) {
    FigureSummary summary = summarize(row, figures->pdata[i]);
    put_number(out, summary.median);
    put_number(out, summary.spread);
    put_number(out, summary.count > 0
                        ? compare_rows(table, row, table_baseline(table), figures->pdata[i]).value
                        : NAN);
  }
  fputc('\n', out);
}

void write_csv(FILE *out, const Results *results) {
  g_autoptr(GPtrArray) figures = table_figures(&(ResultTable){0}, g_ptr_array_new());
  FOR_EACH_TABLE(table, results) {
    table_figures(table, figures);
  }
  fputs("workload,load,contender,error,runs,no_worse", out);
  FOR_EACH(const char, name, figures) {
    fprintf(out, ",%s,%s_spread,%s_vs_baseline", name, name, name);
  }
  fputc('\n', out);
  FOR_EACH_TABLE(table, results) {
    for (size_t i = 0; i < table->row_count; i++) {
      put_row(out, table, &table->rows[i], figures);
    }
  }
}
