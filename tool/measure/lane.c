#include "measure/lane.h"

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

Lane lane_open(const Trial *trial, const Entrant *entrant) {
  const Contender *contender = &entrant->contender;
  Lane lane = {.entrant = entrant,
               .row = {.contender = must_copy(entrant->name),
                       .use = line_to_paste(trial, entrant),
                       .model = contender->kind == CONTENDER_MODEL},
               .path = must_find_program(entrant->argv.items[0]),
               .environment = environment_inherit(),
               .status = STATUS_UNKNOWN};
  contender_apply(contender, lane.path, &lane.environment);
  const char *obstacle = program_preload_obstacle(lane.path);
  if (obstacle != NULL && contender->kind != CONTENDER_SYSTEM) {
    lane_fail(&lane, must_format("cannot take effect: the program %s", obstacle));
  }
  return lane;
}

void lane_close(Lane *lane) {
  free(lane->path);
  words_free(&lane->environment);
  free(lane->last_words);
  free(lane->checksum);
}

void lane_fail(Lane *lane, char *reason) {
  bool spoke = lane->last_words != NULL && lane->last_words[0] != '\0';
  char *full =
      spoke ? must_format("%s (it said: %s)", reason, lane->last_words) : must_copy(reason);
  lane->row.error = text_line(full);
  row_truncate(&lane->row, 0);
  free(full);
  free(reason);
}

static void keep_sample(Lane *lane, const Run *run, unsigned round) {
  Row *row = &lane->row;
  Sample *sample = APPEND(row->samples, row->sample_count);
  *sample = figures_of_run(run);
  sample->round = round;

  double typical = summarize(row, WALL_TIME).median, seconds = sample_get(sample, WALL_TIME);
  if (row->sample_count == 1 || fabs(seconds - typical) < fabs(lane->charted_seconds - typical)) {
    keep_moments_of_run(run, row);
    lane->charted_seconds = seconds;
  }
}

static void note_foreign_allocator(Lane *lane, const Logbook *logbook) {
  const Contender *contender = &lane->entrant->contender;
  const char *foreign = proof_foreign_allocator(logbook);
  if (foreign != NULL && contender->kind == CONTENDER_SYSTEM && lane->row.note == NULL) {
    char *note = must_format("malloc came from %s, not from the C library", foreign);
    lane->row.note = text_line(note);
    free(note);
  }
}

static void take_in(Lane *lane, const Run *run, unsigned round) {
  free(lane->last_words);
  lane->last_words = must_copy(run->last_words);
  char *failure = run_mishap(run);
  if (failure == NULL) {
    failure = proof_objection(run->logbook, &lane->entrant->contender);
    if (failure != NULL && strstr(lane->last_words, "ld.so") == NULL) {
      lane->last_words[0] = '\0'; /* only the loader can have a word to add to that */
    }
  }
  if (failure != NULL) {
    lane_fail(lane, failure);
    return;
  }
  free(lane->checksum);
  lane->checksum = checksum_of_run(run);
  lane->status = WEXITSTATUS(run->logbook->status);
  lane->used_collector = proof_collector_used(run->logbook);
  note_foreign_allocator(lane, run->logbook);
  if (round > 0) {
    keep_sample(lane, run, round);
  }
}

void lane_run(Lane *lane, Launch launch, unsigned round) {
  launch.path = lane->path;
  launch.argv = lane->entrant->argv.items;
  launch.environment = &lane->environment;
  launch.probed = true;
  Run run = run_once(&launch);
  if (!runs_interruption()) {
    take_in(lane, &run, round);
  }
  run_free(&run);
}
