/* The JSON that docs/compare.md describes. */

#include "report/figure.h"
#include "report/formats.h"
#include "report/overview.h"
#include "report/verdict.h"
#include "support/lists.h"

/* Enough digits for nanoseconds in a run of an hour, and for every half of a median. */
enum { DIGITS = 15 };

static json_t *ratio_json(Ratio ratio) {
  return json_pack("{so so so sb}", "value", figure_json(ratio.value), "low",
                   figure_json(ratio.low), "high", figure_json(ratio.high), "clear",
                   ratio.difference == DIFFERENCE_LOWER || ratio.difference == DIFFERENCE_HIGHER);
}

static void add_measurements(json_t *result, const ResultTable *table, const Row *row,
                             const GPtrArray *figures) {
  const Row *baseline = table_baseline(table);
  json_t *ratios = json_object();
  FOR_EACH(const char, figure, figures) {
    FigureSummary summary = summarize(row, figure);
    if (summary.count > 0) {
      json_object_set_new(result, figure, figure_json(summary.median));
    }
    if (summary.count > 0 && row != baseline) {
      json_object_set_new(ratios, figure, ratio_json(compare_rows(table, row, baseline, figure)));
    }
  }
  json_object_update_new(result,
                         json_pack("{ss* ss* sb so sO sO}", "note", row->note, "use", row->use,
                                   "no_worse", row_is_no_worse(table, row), "ratios", ratios,
                                   "samples", row->samples, "memory_over_time", row->points));
}

static json_t *result_json(const ResultTable *table, const Row *row, const GPtrArray *figures) {
  json_t *result = json_pack(
      "{ss sI ss ss* ss* so* so* ss* ss* sO* so*}", "workload", table->workload, "load",
      (json_int_t)table->load, "contender", row->contender, "settings", table->settings, "headline",
      table->headline, "repeatable", table->repeatable ? json_true() : NULL, "model",
      row->model ? json_true() : NULL, "error", row->error, "client", table->client, "metrics",
      table->metrics, "brief", table->brief ? json_true() : NULL);
  if (row->error == NULL) {
    add_measurements(result, table, row, figures);
  }
  return result;
}

static json_t *verdict_json(const ResultTable *table) {
  g_auto(Verdict) verdict = table_verdict(table);
  return json_pack("{ss sI ss? ss}", "workload", table->workload, "load", (json_int_t)table->load,
                   "winner", verdict.winner != NULL ? verdict.winner->contender : NULL, "sentence",
                   verdict.sentence);
}

static json_t *standing_json(const ContenderSummary *standing) {
  json_t *object = json_pack("{ss sI}", "contender", standing->contender, "failed_in",
                             (json_int_t)standing->failures);
  if (standing->failures == 0) {
    json_t *to_peer = json_pack(
        "{so so so so ss so}", "mean", figure_json(standing->peer_mean), "median",
        figure_json(standing->peer_median), "nine_in_ten", figure_json(standing->peer_nine_in_ten),
        "worst", figure_json(standing->peer_worst), "worst_workload",
        standing->worst_table->workload, "memory", figure_json(standing->peer_memory));
    json_object_update_new(object,
                           json_pack("{sI so so so}", "best_in", (json_int_t)standing->firsts,
                                     "ratio", figure_json(standing->ratio), "memory_ratio",
                                     figure_json(standing->memory), "to_best_peer", to_peer));
  }
  return object;
}

static json_t *summaries_json(const Results *results) {
  json_t *summaries = json_array();
  g_autoptr(GPtrArray) groups = overview_of(results);
  FOR_EACH(const TableGroup, group, groups) {
    json_t *workloads = json_array(), *contenders = json_array();
    FOR_EACH(const ResultTable, table, group->tables) {
      json_array_append_new(workloads, json_string(table->workload));
    }
    for (size_t i = 0; i < group->standing_count; i++) {
      json_array_append_new(contenders, standing_json(&group->standings[i]));
    }
    g_autofree char *sentence = group_sentence(group);
    json_array_append_new(summaries, json_pack("{ss sI so ss so}", "figure", group->figure, "load",
                                               (json_int_t)group->load, "workloads", workloads,
                                               "sentence", sentence, "contenders", contenders));
  }
  return summaries;
}

void write_json(FILE *out, const Results *results) {
  json_t *machine = json_copy(results->machine), *verdicts = json_array(), *rows = json_array();
  json_object_set(machine, "libraries", results->libraries);
  FOR_EACH_TABLE(table, results) {
    json_array_append_new(verdicts, verdict_json(table));
    g_autoptr(GPtrArray) figures = table_figures(table, g_ptr_array_new());
    FOR_EACH_ROW(row, table) {
      json_array_append_new(rows, result_json(table, row, figures));
    }
  }
  json_t *root =
      json_pack("{si ss sb so so so so}", "version", JSON_FORMAT_VERSION, "date", results->date,
                "interrupted", results->interrupted, "machine", machine, "summaries",
                summaries_json(results), "verdicts", verdicts, "results", rows);
  json_dumpf(root, out, JSON_INDENT(1) | JSON_REAL_PRECISION(DIGITS));
  fputc('\n', out);
  json_decref(root);
}
