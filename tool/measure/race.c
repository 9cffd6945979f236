#include "measure/race.h"

#include "measure/lane.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/memory.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Without --timeout, a run counts as hung when it takes this many times the longest so far, and at
 * least this many seconds. The first run has no limit. */
enum { HUNG_FACTOR = 20, HUNG_SECONDS = 30 };

typedef struct Race {
  const Trial *trial;
  const RaceRules *rules;
  Lane *lanes;
  size_t lane_count;
  const Lane *running;
  uint64_t start_ns;
  double longest_run;
  int right_status; /* what the program exits with when left alone, or STATUS_UNKNOWN */
  bool preparation_failed;
} Race;

static double seconds_since(uint64_t start_ns) {
  return (double)(monotonic_ns() - start_ns) / 1e9;
}

static bool is_alive(const Lane *lane) {
  return lane->row.error == NULL;
}

static bool must_stop(const Race *race) {
  return race->preparation_failed || runs_interruption() != 0;
}

/* Lanes that have not run are taken to cost as much as the others. NAN if none has. */
static double round_cost(const Race *race) {
  double total = 0, timed = 0, alive = 0;
  for (size_t i = 0; i < race->lane_count; i++) {
    const Lane *lane = &race->lanes[i];
    if (is_alive(lane)) {
      total += lane->cost;
      timed += lane->cost > 0;
      alive++;
    }
  }
  return timed > 0 ? total / timed * alive : NAN;
}

static void show_progress(void *context) {
  const Race *race = context;
  const RaceRules *rules = race->rules;
  double cost = round_cost(race);
  double rounds = fmin(fmax(floor(rules->seconds / cost) - rules->warmups, rules->least_rounds),
                       rules->most_rounds);
  double left = (rules->warmups + rounds) * cost - seconds_since(race->start_ns);
  rules->progress(rules->context, race->running->row.contender, left < 0 ? 0 : left);
}

static void clear_progress(const Race *race) {
  race->rules->progress(race->rules->context, NULL, NAN);
}

static Launch shared_launch(Race *race) {
  double hung = race->longest_run > 0 ? fmax(HUNG_SECONDS, HUNG_FACTOR * race->longest_run) : 0;
  return (Launch){.input = race->trial->input,
                  .timeout = race->rules->timeout > 0 ? race->rules->timeout : hung,
                  .keep_output = race->trial->reports_figures,
                  .show_output = race->rules->show_output,
                  .tick = show_progress,
                  .context = race};
}

static void prepare(Race *race) {
  Words environment = environment_inherit();
  Run run = run_once(&(Launch){.path = "/bin/sh",
                               .argv = (char *[]){"sh", "-c", (char *)race->trial->prepare, NULL},
                               .environment = &environment,
                               .show_output = race->rules->show_output,
                               .tick = show_progress,
                               .context = race});
  char *failure = run_mishap(&run);
  if (failure == NULL && run.logbook->status != 0) {
    failure = child_describe_status(run.logbook->status);
  }
  if (failure != NULL && !runs_interruption()) {
    race->preparation_failed = true;
    clear_progress(race);
    char *words = text_line(run.last_words);
    complain("--prepare '%s' %s%s%s", race->trial->prepare, failure, *words ? ": " : "", words);
    free(words);
  }
  free(failure);
  run_free(&run);
  words_free(&environment);
}

static void run_lane(Race *race, Lane *lane, unsigned round) {
  uint64_t start = monotonic_ns();
  race->running = lane;
  show_progress(race);
  if (race->trial->prepare != NULL) {
    prepare(race);
  }
  if (!must_stop(race)) {
    lane_run(lane, shared_launch(race), round);
  }
  lane->cost = seconds_since(start);
  if (is_alive(lane)) {
    race->longest_run = fmax(race->longest_run, lane->cost);
  }
}

static bool is_plain(const Contender *contender) {
  return (contender->kind == CONTENDER_SYSTEM || contender->kind == CONTENDER_GLIBC) &&
         contender->settings.count == 0;
}

/* The baseline may be the contender at fault, so only a run without any can settle it. */
static int find_right_status(Race *race) {
  bool all_zero = true;
  for (size_t i = 0; i < race->lane_count; i++) {
    const Lane *lane = &race->lanes[i];
    if (is_alive(lane) && is_plain(&lane->entrant->contender)) {
      return lane->status;
    }
    all_zero &= !is_alive(lane) || lane->status == 0;
  }
  if (all_zero) {
    return 0;
  }
  Entrant alone = {"system", system_contender, .argv = race->trial->entrants[0].argv};
  Lane lane = lane_open(race->trial, &alone);
  run_lane(race, &lane, 0);
  lane_close(&lane);
  return is_alive(&lane) ? lane.status : 0;
}

/* That is normal for grep, but more often a mistake, of which the user should hear at once. */
static void point_out_status(Race *race) {
  for (Lane *lane = race->lanes; lane < race->lanes + race->lane_count; lane++) {
    if (is_alive(lane) && lane->status == race->right_status) {
      char *words = text_line(lane->last_words);
      free(lane->row.note);
      lane->row.note = must_format("the program exits with status %d even on its own%s%s",
                                   lane->status, *words ? ", and says: " : "", words);
      free(words);
      clear_progress(race);
      complain("warning: %s", lane->row.note);
      return;
    }
  }
}

static void check_outcomes(Race *race) {
  if (race->right_status == STATUS_UNKNOWN) {
    race->right_status = find_right_status(race);
    if (race->right_status > 0) {
      point_out_status(race);
    }
  }
  const Lane *model = NULL;
  for (Lane *lane = race->lanes; lane < race->lanes + race->lane_count && !must_stop(race);
       lane++) {
    if (is_alive(lane) && lane->status != race->right_status) {
      lane_fail(lane, must_format("exited with status %d instead of %d", lane->status,
                                  race->right_status));
    }
    if (is_alive(lane) && lane->checksum != NULL) {
      model = model != NULL ? model : lane;
      if (strcmp(lane->checksum, model->checksum) != 0) {
        lane_fail(lane, must_format("computed another result than %s", model->row.contender));
      }
    }
  }
}

static void open_lanes(Race *race, bool needing_collector) {
  for (size_t i = 0; i < race->trial->entrant_count; i++) {
    const Entrant *entrant = &race->trial->entrants[i];
    if (entrant->needs_collector == needing_collector) {
      race->lanes[race->lane_count++] = lane_open(race->trial, entrant);
    }
  }
}

/* In the user's order, so that the baseline sets the time limit for the rest. */
static void run_first_round(Race *race, unsigned round) {
  for (size_t i = 0; i < race->lane_count && !must_stop(race); i++) {
    if (is_alive(&race->lanes[i])) {
      run_lane(race, &race->lanes[i], round);
    }
    if (i == 0 && race->lanes[0].used_collector) {
      open_lanes(race, true);
    }
  }
}

/* Shuffled, so that no lane always inherits the caches of the same other. */
static void run_later_round(Race *race, unsigned round) {
  size_t *order = must_allocate(race->lane_count, sizeof *order);
  for (size_t i = 0; i < race->lane_count; i++) {
    size_t place = (size_t)random() % (i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  for (size_t i = 0; i < race->lane_count && !must_stop(race); i++) {
    if (is_alive(&race->lanes[order[i]])) {
      run_lane(race, &race->lanes[order[i]], round);
    }
  }
  free(order);
}

static bool wants_another_round(const Race *race, unsigned finished) {
  double cost = round_cost(race);
  if (isnan(cost) || finished >= race->rules->most_rounds) {
    return false;
  }
  return finished < race->rules->least_rounds ||
         seconds_since(race->start_ns) + cost <= race->rules->seconds;
}

/* Returns the number of rounds that were finished. */
static unsigned run_rounds(Race *race) {
  unsigned finished = 0;
  for (unsigned pass = 0; pass == 0 || wants_another_round(race, finished); pass++) {
    unsigned round = pass < race->rules->warmups ? 0 : finished + 1;
    (pass == 0 ? run_first_round : run_later_round)(race, round);
    if (!must_stop(race)) {
      check_outcomes(race);
    }
    if (must_stop(race)) {
      break;
    }
    finished = round;
  }
  return finished;
}

static Row finish_lane(Lane *lane, unsigned rounds) {
  row_truncate(&lane->row, rounds + 1);
  if (is_alive(lane) && rounds == 0) {
    lane->row.error = must_copy("was stopped before the first round was over");
  }
  lane_close(lane);
  return lane->row;
}

bool race_run(const Trial *trial, const RaceRules *rules, Table *table) {
  Race race = {.trial = trial,
               .rules = rules,
               .lanes = must_allocate(trial->entrant_count, sizeof(Lane)),
               .start_ns = monotonic_ns(),
               .right_status = trial->reports_figures ? 0 : STATUS_UNKNOWN};
  srandom((unsigned)race.start_ns);
  open_lanes(&race, false);
  unsigned rounds = run_rounds(&race);
  for (size_t i = 0; i < race.lane_count; i++) {
    *APPEND(table->rows, table->row_count) = finish_lane(&race.lanes[i], rounds);
  }
  free(race.lanes);
  return !race.preparation_failed;
}
