#include "measure/schedule.h"

#include "measure/series.h"
#include "process/pace.h"
#include "support/message.h"
#include "support/text.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Without --timeout, a run counts as hung when it takes this many times the longest so far, and at
 * least this many seconds. The first run has no limit. */
enum { HUNG_FACTOR = 20, HUNG_SECONDS = 30 };

typedef struct Schedule {
  const Trial *trial;
  const ScheduleRules *rules;
  Series *series;
  size_t series_count;
  const Series *running;
  double start;
  double longest_run;
  int right_status; /* what the program exits with when left alone, or STATUS_UNKNOWN */
  bool preparation_failed;
} Schedule;

static bool is_alive(const Series *series) {
  return series->row.error == NULL;
}

static bool must_stop(const Schedule *schedule) {
  return schedule->preparation_failed || runs_interruption() != 0;
}

/* Series that have not run are taken to cost as much as the others. NAN if none has. */
static double round_cost(const Schedule *schedule) {
  double total = 0, timed = 0, alive = 0;
  for (size_t i = 0; i < schedule->series_count; i++) {
    const Series *series = &schedule->series[i];
    if (is_alive(series)) {
      total += series->cost;
      timed += series->cost > 0;
      alive++;
    }
  }
  return timed > 0 ? total / timed * alive : NAN;
}

static void show_progress(void *context) {
  const Schedule *schedule = context;
  const ScheduleRules *rules = schedule->rules;
  double cost = round_cost(schedule);
  double rounds = fmin(fmax(floor(rules->seconds / cost) - rules->warmups, rules->least_rounds),
                       rules->most_rounds);
  double left = (rules->warmups + rounds) * cost - (pace_now() - schedule->start);
  rules->progress(rules->context, schedule->running->row.contender, left < 0 ? 0 : left);
}

static void clear_progress(const Schedule *schedule) {
  schedule->rules->progress(schedule->rules->context, NULL, NAN);
}

static RunSpec shared_spec(Schedule *schedule) {
  double hung =
      schedule->longest_run > 0 ? fmax(HUNG_SECONDS, HUNG_FACTOR * schedule->longest_run) : 0;
  return (RunSpec){.input = schedule->trial->input,
                   .timeout = schedule->rules->timeout > 0 ? schedule->rules->timeout : hung,
                   .keep_output =
                       schedule->trial->reports_figures || schedule->trial->metrics != NULL,
                   .show_output = schedule->rules->show_output,
                   .tick = show_progress,
                   .context = schedule};
}

static void prepare(Schedule *schedule) {
  char *argv[4];
  RunSpec shared = shared_spec(schedule);
  RunSpec spec = run_shell_spec(&shared, argv, schedule->trial->prepare);
  g_auto(RunResult) run = run_once(&spec);
  g_autofree char *failure = run_failure_or_status(&run);
  if (failure != NULL && !runs_interruption()) {
    schedule->preparation_failed = true;
    clear_progress(schedule);
    complain("--prepare '%s' %s%s%s", schedule->trial->prepare, failure,
             *run.error_line ? ": " : "", run.error_line);
  }
}

static void run_series(Schedule *schedule, Series *series, unsigned round) {
  double start = pace_now();
  schedule->running = series;
  show_progress(schedule);
  if (schedule->trial->prepare != NULL) {
    prepare(schedule);
  }
  if (!must_stop(schedule)) {
    series_run(series, shared_spec(schedule), round);
  }
  series->cost = pace_now() - start;
  if (is_alive(series)) {
    schedule->longest_run = fmax(schedule->longest_run, series->cost);
  }
}

static bool is_plain(const Contender *contender) {
  return (contender->kind == CONTENDER_SYSTEM || contender->kind == CONTENDER_GLIBC) &&
         contender->settings == NULL;
}

/* The baseline may be the contender at fault, so only a run without any can settle it. */
static int find_right_status(Schedule *schedule) {
  bool all_zero = true;
  for (size_t i = 0; i < schedule->series_count; i++) {
    const Series *series = &schedule->series[i];
    if (is_alive(series) && is_plain(&series->entrant->contender)) {
      return series->status;
    }
    all_zero &= !is_alive(series) || series->status == 0;
  }
  if (all_zero) {
    return 0;
  }
  Entrant alone = {"system", system_contender, .argv = schedule->series[0].entrant->argv};
  Series series = series_open(schedule->trial, &alone);
  run_series(schedule, &series, 0);
  series_close(&series);
  return is_alive(&series) ? series.status : 0;
}

/* That is normal for grep, but more often a mistake, of which the user should hear at once. */
static void point_out_status(Schedule *schedule) {
  for (Series *series = schedule->series; series < schedule->series + schedule->series_count;
       series++) {
    if (is_alive(series) && series->status == schedule->right_status) {
      g_autofree char *words = text_line(series->error_line);
      free(series->row.note);
      series->row.note = g_strdup_printf("the program exits with status %d even on its own%s%s",
                                         series->status, *words ? ", and says: " : "", words);
      clear_progress(schedule);
      complain("warning: %s", series->row.note);
      return;
    }
  }
}

static void check_outcomes(Schedule *schedule) {
  if (schedule->right_status == STATUS_UNKNOWN) {
    schedule->right_status = find_right_status(schedule);
    if (schedule->right_status > 0) {
      point_out_status(schedule);
    }
  }
  const Series *model = NULL;
  for (Series *series = schedule->series;
       series < schedule->series + schedule->series_count && !must_stop(schedule); series++) {
    if (is_alive(series) && series->status != schedule->right_status) {
      char *reason = g_strdup_printf("exited with status %d instead of %d", series->status,
                                     schedule->right_status);
      series_fail(series, run_explain(reason, series->error_line));
    }
    if (is_alive(series) && series->checksum != NULL) {
      model = model != NULL ? model : series;
      if (!g_str_equal(series->checksum, model->checksum)) {
        series_fail(series,
                    g_strdup_printf("computed another result than %s", model->row.contender));
      }
    }
  }
}

static void open_series(Schedule *schedule, bool needing_collector) {
  for (guint i = 0; i < schedule->trial->entrants->len; i++) {
    const Entrant *entrant = &g_array_index(schedule->trial->entrants, Entrant, i);
    if (entrant->needs_collector == needing_collector) {
      schedule->series[schedule->series_count++] = series_open(schedule->trial, entrant);
    }
  }
}

/* If that happens with no contender, it would only be waited for again on each of them. */
static void give_up_on_server(Schedule *schedule, const Series *plain) {
  for (size_t i = 0; i < schedule->series_count; i++) {
    if (is_alive(&schedule->series[i]) && schedule->series[i].cost == 0) {
      series_fail(&schedule->series[i],
                  g_strdup_printf("was not tried: the server did not get ready "
                                  "even on %s",
                                  plain->row.contender));
    }
  }
}

/* In the user's order, so that the baseline sets the time limit for the rest. */
static void run_first_round(Schedule *schedule, unsigned round) {
  for (size_t i = 0; i < schedule->series_count && !must_stop(schedule); i++) {
    if (is_alive(&schedule->series[i])) {
      run_series(schedule, &schedule->series[i], round);
    }
    if (i == 0 && schedule->series[0].never_ready &&
        is_plain(&schedule->series[0].entrant->contender)) {
      give_up_on_server(schedule, &schedule->series[0]);
    }
    if (i == 0 && schedule->series[0].used_collector) {
      open_series(schedule, true);
    }
  }
}

/* Shuffled, so that no series always inherits the caches of the same other. */
static void run_later_round(Schedule *schedule, unsigned round) {
  g_autofree size_t *order = g_new0(size_t, schedule->series_count);
  for (size_t i = 0; i < schedule->series_count; i++) {
    size_t place = g_random_int() % (i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  for (size_t i = 0; i < schedule->series_count && !must_stop(schedule); i++) {
    if (is_alive(&schedule->series[order[i]])) {
      run_series(schedule, &schedule->series[order[i]], round);
    }
  }
}

static bool wants_another_round(const Schedule *schedule, unsigned finished) {
  double cost = round_cost(schedule);
  if (isnan(cost) || finished >= schedule->rules->most_rounds) {
    return false;
  }
  return finished < schedule->rules->least_rounds ||
         (pace_now() - schedule->start) + cost <= schedule->rules->seconds;
}

/* Returns the number of rounds that were finished. */
static unsigned run_rounds(Schedule *schedule) {
  unsigned finished = 0;
  for (unsigned pass = 0; pass == 0 || wants_another_round(schedule, finished); pass++) {
    unsigned round = pass < schedule->rules->warmups ? 0 : finished + 1;
    (pass == 0 ? run_first_round : run_later_round)(schedule, round);
    if (!must_stop(schedule)) {
      check_outcomes(schedule);
    }
    if (must_stop(schedule)) {
      break;
    }
    finished = round;
  }
  return finished;
}

static Row finish_series(Series *series, unsigned rounds) {
  row_truncate(&series->row, rounds);
  if (is_alive(series) && rounds == 0) {
    series->row.error = g_strdup("was stopped before the first round was over");
  }
  series_close(series);
  return series->row;
}

bool schedule_run(const Trial *trial, const ScheduleRules *rules, ResultTable *table) {
  Schedule schedule = {.trial = trial,
                       .rules = rules,
                       .series = g_new0(Series, trial->entrants->len),
                       .start = pace_now(),
                       .right_status = trial->reports_figures ? 0 : STATUS_UNKNOWN};
  open_series(&schedule, false);
  unsigned rounds = run_rounds(&schedule);
  for (size_t i = 0; i < schedule.series_count; i++) {
    table_add_row(table, finish_series(&schedule.series[i], rounds));
  }
  free(schedule.series);
  return !schedule.preparation_failed;
}
