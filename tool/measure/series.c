#include "measure/series.h"

#include "measure/figures.h"
#include "measure/proof.h"
#include "measure/server.h"
#include "measure/statistics.h"
#include "support/text.h"
#include "symbols/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static char *line_to_paste(const Trial *trial, const Entrant *entrant) {
  g_autofree char *prefix =
      entrant->chosen_in_source ? NULL : contender_prefix(&entrant->contender);
  if (prefix == NULL || (prefix[0] == '\0' && trial->command == NULL)) {
    return NULL;
  }
  g_autofree char *line = g_strconcat(prefix, trial->command ? trial->command : "PROGRAM", NULL);
  return text_printable(line);
}

Series series_open(const Trial *trial, const Entrant *entrant) {
  const Contender *contender = &entrant->contender;
  Series series = {.trial = trial,
                   .entrant = entrant,
                   .row = {.contender = g_strdup(entrant->name),
                           .use = line_to_paste(trial, entrant),
                           .model = contender->kind == CONTENDER_MODEL,
                           .samples = json_array(),
                           .points = json_array()},
                   .path = must_find_program(entrant->argv[0]),
                   .environment = g_get_environ(),
                   .status = STATUS_UNKNOWN};
  contender_apply(contender, series.path, &series.environment);
  const char *obstacle = program_preload_obstacle(series.path);
  if (obstacle != NULL && contender->kind != CONTENDER_SYSTEM) {
    series_fail(&series, g_strdup_printf("cannot take effect: the program %s", obstacle));
  }
  return series;
}

void series_close(Series *series) {
  free(series->path);
  g_strfreev(series->environment);
  free(series->error_line);
  free(series->checksum);
}

void series_fail(Series *series, char *reason) {
  series->row.error = text_line(reason);
  row_truncate(&series->row, 0);
  free(reason);
}

static void keep_sample(Series *series, const RunResult *run, Measurement *sample) {
  Row *row = &series->row;
  json_array_append(row->samples, sample);
  size_t rounds = row_rounds(row);
  /* The median settles, so it is worked out ever more rarely. */
  if (rounds < 16 || (rounds & (rounds - 1)) == 0) {
    series->typical_seconds = summarize(row, WALL_TIME).median;
  }
  double typical = series->typical_seconds, seconds = sample_get(sample, WALL_TIME);
  if (rounds == 1 || fabs(seconds - typical) < fabs(series->charted_seconds - typical)) {
    json_decref(row->points);
    row->points = points_of_run(run);
    series->charted_seconds = seconds;
  }
}

static void note_foreign_allocator(Series *series, const RunStats *stats) {
  const Contender *contender = &series->entrant->contender;
  const char *foreign = proof_foreign_allocator(stats);
  if (foreign != NULL && contender->kind == CONTENDER_SYSTEM && series->row.note == NULL) {
    g_autofree char *note = g_strdup_printf("malloc came from %s, not from the C library", foreign);
    series->row.note = text_line(note);
  }
}

/* Why the contender cannot be credited with the run, or NULL. */
static char *objection(const Series *series, const RunResult *run) {
  char *reason = proof_objection(run->stats, &series->entrant->contender);
  /* Only the loader can have a word to add to that. */
  return reason != NULL && strstr(run->error_line, "ld.so") != NULL
             ? run_explain(reason, run->error_line)
             : reason;
}

/* Takes `sample`. `printer` is the run whose output holds the metrics. */
static void take_in(Series *series, const RunResult *run, const RunResult *printer,
                    Measurement *sample) {
  char *failure = objection(series, run);
  for (const GSList *each = series->trial->metrics; each != NULL && !failure; each = each->next) {
    failure = metric_read(each->data, printer, sample);
  }
  if (failure != NULL) {
    series_fail(series, failure);
  } else {
    free(series->error_line);
    series->error_line = g_strdup(run->error_line);
    series->status = WEXITSTATUS(run->stats->status);
    series->used_collector = proof_collector_used(run->stats);
    note_foreign_allocator(series, run->stats);
  }
  if (failure == NULL && sample_get(sample, "round") > 0) {
    keep_sample(series, run, sample);
  }
  json_decref(sample);
}

static void run_program(Series *series, const RunSpec *spec, unsigned round) {
  g_auto(RunResult) run = run_once(spec);
  char *failure = runs_interruption() ? NULL : run_failure(&run);
  if (failure != NULL) {
    series_fail(series, run_explain(failure, run.error_line));
  } else if (!runs_interruption()) {
    Measurement *sample = figures_of_run(&run, round);
    if (series->trial->reports_figures) {
      free(series->checksum);
      series->checksum = add_printed_figures(sample, &run);
    }
    take_in(series, &run, &run, sample);
  }
}

static void run_server(Series *series, const RunSpec *spec, unsigned round) {
  ServerRun run = server_run(spec, &series->trial->server);
  series->never_ready = run.never_ready;
  if (run.failure != NULL && !runs_interruption()) {
    series_fail(series, g_strdup(run.failure));
  } else if (!runs_interruption()) {
    take_in(series, &run.server, &run.client, figures_of_server_run(&run, round));
  }
  server_run_free(&run);
}

void series_run(Series *series, RunSpec spec, unsigned round) {
  spec.path = series->path;
  spec.argv = series->entrant->argv;
  spec.environment = series->environment;
  spec.probed = true;
  (series->trial->server.client != NULL ? run_server : run_program)(series, &spec, round);
}
