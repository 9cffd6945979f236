/* The JSON that docs/compare.md describes. */

#include "report/figure.h"
#include "report/formats.h"
#include "report/overview.h"
#include "report/verdict.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

/* Enough digits for nanoseconds in a run of an hour, and for every half of a median. */
enum { DIGITS = 15 };

static json_t *number(double value) {
  if (!isfinite(value)) {
    return json_null();
  }
  return value == floor(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

static json_t *facts_json(const Facts *facts) {
  json_t *object = json_object();
  for (size_t i = 0; i < facts->count; i++) {
    json_object_set_new(object, facts->items[i].name, json_string(facts->items[i].value));
  }
  return object;
}

static json_t *samples_json(const Row *row) {
  json_t *samples = json_array();
  for (const Measurement *sample = row->samples; sample < row->samples + row->sample_count;
       sample++) {
    json_t *object = json_pack("{sI}", "round", (json_int_t)sample->round);
    for (size_t i = 0; i < sample->figure_count; i++) {
      json_object_set_new(object, sample->figures[i].name, number(sample->figures[i].value));
    }
    json_array_append_new(samples, object);
  }
  return samples;
}

static json_t *points_json(const Row *row) {
  json_t *points = json_array();
  for (const MemoryPoint *point = row->points; point < row->points + row->point_count; point++) {
    json_array_append_new(points,
                          json_pack("[oo]", number(point->seconds), number(point->resident_bytes)));
  }
  return points;
}

static json_t *ratio_json(Ratio ratio) {
  return json_pack("{so so so sb}", "value", number(ratio.value), "low", number(ratio.low), "high",
                   number(ratio.high), "clear",
                   ratio.difference == DIFFERENCE_LOWER || ratio.difference == DIFFERENCE_HIGHER);
}

static void add_measurements(json_t *result, const ResultTable *table, const Row *row) {
  const Row *baseline = table_baseline(table);
  Words figures = table_figures(table);
  json_t *ratios = json_object();
  for (size_t i = 0; i < figures.count; i++) {
    const char *figure = figures.items[i];
    FigureSummary summary = summarize(row, figure);
    if (summary.count > 0) {
      json_object_set_new(result, figure, number(summary.median));
    }
    if (summary.count > 0 && row != baseline) {
      json_object_set_new(ratios, figure, ratio_json(compare_rows(table, row, baseline, figure)));
    }
  }
  words_free(&figures);
  json_object_update_new(result, json_pack("{ss* ss* sb so so so}", "note", row->note, "use",
                                           row->use, "no_worse", row_is_no_worse(table, row),
                                           "ratios", ratios, "samples", samples_json(row),
                                           "memory_over_time", points_json(row)));
}

static json_t *metrics_json(const ResultTable *table) {
  json_t *metrics = table->metric_count > 0 ? json_object() : NULL;
  for (const MetricName *metric = table->metrics; metric < table->metrics + table->metric_count;
       metric++) {
    json_object_set_new(metrics, metric->name, json_string(direction_names[metric->direction]));
  }
  return metrics;
}

static json_t *result_json(const ResultTable *table, const Row *row) {
  json_t *result =
      json_pack("{ss sI ss ss* ss* so* so* ss*}", "workload", table->workload, "load",
                (json_int_t)table->load, "contender", row->contender, "settings", table->settings,
                "headline", table->headline, "repeatable", table->repeatable ? json_true() : NULL,
                "model", row->model ? json_true() : NULL, "error", row->error);
  json_object_update_new(result, json_pack("{ss* so* so*}", "client", table->client, "metrics",
                                           metrics_json(table), "brief",
                                           table->brief ? json_true() : NULL));
  if (row->error == NULL) {
    add_measurements(result, table, row);
  }
  return result;
}

static json_t *verdict_json(const ResultTable *table) {
  Verdict verdict = table_verdict(table);
  json_t *object = json_pack(
      "{ss sI ss? ss}", "workload", table->workload, "load", (json_int_t)table->load, "winner",
      verdict.winner != NULL ? verdict.winner->contender : NULL, "sentence", verdict.sentence);
  free(verdict.sentence);
  return object;
}

static json_t *standing_json(const ContenderSummary *standing) {
  json_t *object = json_pack("{ss sI}", "contender", standing->contender, "failed_in",
                             (json_int_t)standing->failures);
  if (standing->failures == 0) {
    json_t *to_peer =
        json_pack("{so so so so ss so}", "mean", number(standing->peer_mean), "median",
                  number(standing->peer_median), "nine_in_ten", number(standing->peer_nine_in_ten),
                  "worst", number(standing->peer_worst), "worst_workload",
                  standing->worst_table->workload, "memory", number(standing->peer_memory));
    json_object_update_new(object,
                           json_pack("{sI so so so}", "best_in", (json_int_t)standing->firsts,
                                     "ratio", number(standing->ratio), "memory_ratio",
                                     number(standing->memory), "to_best_peer", to_peer));
  }
  return object;
}

static json_t *summaries_json(const Results *results) {
  json_t *summaries = json_array();
  Overview overview = overview_of(results);
  for (const TableGroup *group = overview.groups; group < overview.groups + overview.count;
       group++) {
    json_t *workloads = json_array(), *contenders = json_array();
    for (size_t i = 0; i < group->table_count; i++) {
      json_array_append_new(workloads, json_string(group->tables[i]->workload));
    }
    for (size_t i = 0; i < group->standing_count; i++) {
      json_array_append_new(contenders, standing_json(&group->standings[i]));
    }
    char *sentence = group_sentence(group);
    json_array_append_new(summaries, json_pack("{ss sI so ss so}", "figure", group->figure, "load",
                                               (json_int_t)group->load, "workloads", workloads,
                                               "sentence", sentence, "contenders", contenders));
    free(sentence);
  }
  overview_free(&overview);
  return summaries;
}

void write_json(FILE *out, const Results *results) {
  json_t *machine = facts_json(&results->machine), *verdicts = json_array(), *rows = json_array();
  json_object_set_new(machine, "libraries", facts_json(&results->libraries));
  for (size_t i = 0; i < results->table_count; i++) {
    const ResultTable *table = &results->tables[i];
    json_array_append_new(verdicts, verdict_json(table));
    for (size_t j = 0; j < table->row_count; j++) {
      json_array_append_new(rows, result_json(table, &table->rows[j]));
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
