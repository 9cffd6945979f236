#include "measure/series.h"

#include "measure/figures.h"
#include "measure/proof.h"
#include "measure/statistics.h"
#include "support/environment.h"
#include "support/memory.h"
#include "support/program.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static char *line_to_paste(const Trial *trial, const Entrant *entrant) {
  char *prefix = entrant->chosen_in_source ? NULL : contender_prefix(&entrant->contender);
  if (prefix == NULL || (prefix[0] == '\0' && trial->command == NULL)) {
    free(prefix);
    return NULL;
  }
  char *line = must_format("%s%s", prefix, trial->command != NULL ? trial->command : "PROGRAM");
  char *printable = text_printable(line);
  free(line);
  free(prefix);
  return printable;
}

Series series_open(const Trial *trial, const Entrant *entrant) {
  const Contender *contender = &entrant->contender;
  Series series = {.entrant = entrant,
                   .row = {.contender = must_copy(entrant->name),
                           .use = line_to_paste(trial, entrant),
                           .model = contender->kind == CONTENDER_MODEL},
                   .path = must_find_program(entrant->argv.items[0]),
                   .environment = environment_inherit(),
                   .status = STATUS_UNKNOWN};
  contender_apply(contender, series.path, &series.environment);
  const char *obstacle = program_preload_obstacle(series.path);
  if (obstacle != NULL && contender->kind != CONTENDER_SYSTEM) {
    series_fail(&series, must_format("cannot take effect: the program %s", obstacle));
  }
  return series;
}

void series_close(Series *series) {
  free(series->path);
  words_free(&series->environment);
  free(series->error_line);
  free(series->checksum);
}

void series_fail(Series *series, char *reason) {
  bool spoke = series->error_line != NULL && series->error_line[0] != '\0';
  char *full =
      spoke ? must_format("%s (it said: %s)", reason, series->error_line) : must_copy(reason);
  series->row.error = text_line(full);
  row_truncate(&series->row, 0);
  free(full);
  free(reason);
}

static void keep_sample(Series *series, const RunResult *run, unsigned round) {
  Row *row = &series->row;
  Sample *sample = APPEND(row->samples, row->sample_count);
  *sample = figures_of_run(run);
  sample->round = round;

  double typical = summarize(row, WALL_TIME).median, seconds = sample_get(sample, WALL_TIME);
  if (row->sample_count == 1 || fabs(seconds - typical) < fabs(series->charted_seconds - typical)) {
    keep_points_of_run(run, row);
    series->charted_seconds = seconds;
  }
}

static void note_foreign_allocator(Series *series, const RunStats *stats) {
  const Contender *contender = &series->entrant->contender;
  const char *foreign = proof_foreign_allocator(stats);
  if (foreign != NULL && contender->kind == CONTENDER_SYSTEM && series->row.note == NULL) {
    char *note = must_format("malloc came from %s, not from the C library", foreign);
    series->row.note = text_line(note);
    free(note);
  }
}

static void take_in(Series *series, const RunResult *run, unsigned round) {
  free(series->error_line);
  series->error_line = must_copy(run->error_line);
  char *failure = run_failure(run);
  if (failure == NULL) {
    failure = proof_objection(run->stats, &series->entrant->contender);
    if (failure != NULL && strstr(series->error_line, "ld.so") == NULL) {
      series->error_line[0] = '\0'; /* only the loader can have a word to add to that */
    }
  }
  if (failure != NULL) {
    series_fail(series, failure);
    return;
  }
  free(series->checksum);
  series->checksum = checksum_of_run(run);
  series->status = WEXITSTATUS(run->stats->status);
  series->used_collector = proof_collector_used(run->stats);
  note_foreign_allocator(series, run->stats);
  if (round > 0) {
    keep_sample(series, run, round);
  }
}

void series_run(Series *series, RunSpec spec, unsigned round) {
  spec.path = series->path;
  spec.argv = series->entrant->argv.items;
  spec.environment = &series->environment;
  spec.probed = true;
  RunResult run = run_once(&spec);
  if (!runs_interruption()) {
    take_in(series, &run, round);
  }
  run_free(&run);
}
