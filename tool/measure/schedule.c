#include "measure/schedule.h"

#include "measure/machine.h"
#include "measure/series.h"
#include "process/pace.h"
#include "support/child.h"
#include "support/lists.h"
#include "support/message.h"
#include "support/terminal.h"
#include "support/text.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  USUAL_SECONDS = 15,
  USUAL_LEAST_ROUNDS = 5,  /* with fewer, the confidence interval is too wide to be of much use */
  USUAL_MOST_ROUNDS = 100, /* by then it is narrower than any difference that matters */
  FEWEST_ROUNDS = 3,       /* within a time that the user gave; two can tell almost nothing */
  MOST_ROUNDS = 10000,
  /* Without --timeout, a run counts as hung when it takes this many times the longest so far, and
   * at least this many seconds. The first run has no limit. */
  HUNG_FACTOR = 20,
  HUNG_SECONDS = 30,
};

/* The time for the whole comparison, on which each trial has a claim by its weight. */
typedef struct TimeBudget {
  double start, seconds;
  double total_weight, weight_begun; /* the latter includes the current trial */
} TimeBudget;

/* One trial under way. */
typedef struct Schedule {
  const MeasurePlan *plan;
  const TimeBudget *budget;
  const Trial *trial;
  unsigned warmups, least_rounds, most_rounds;
  double start, seconds; /* between those two counts, no round starts that would end after this */
  GArray *series;        /* of Series; it never moves */
  const Series *running;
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
  FOR_EACH_ITEM(const Series, series, schedule->series) {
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
  const TimeBudget *budget = schedule->budget;
  double cost = round_cost(schedule), spent = pace_now() - budget->start;
  double rounds = floor(schedule->seconds / cost) - schedule->warmups;
  rounds = schedule->warmups + fmin(fmax(rounds, schedule->least_rounds), schedule->most_rounds);
  double trial_end = schedule->start - budget->start + rounds * cost;
  double total = MAX(spent, trial_end) * budget->total_weight / budget->weight_begun;
  if (budget->total_weight > budget->weight_begun && schedule->plan->runs == 0) {
    total = fmax(total, budget->seconds); /* later trials take up what is left */
  }
  const Trial *trial = schedule->trial;
  g_autofree char *activity =
      g_strconcat(trial->command ? "" : trial->table.workload, trial->command ? "" : ", ",
                  schedule->running->row.contender, NULL);
  terminal_progress(schedule->plan->show_output ? NULL : activity, spent, total - spent);
}

static RunSpec shared_spec(Schedule *schedule) {
  double hung =
      schedule->longest_run > 0 ? fmax(HUNG_SECONDS, HUNG_FACTOR * schedule->longest_run) : 0;
  return (RunSpec){.input = schedule->trial->input,
                   .timeout = schedule->plan->timeout > 0 ? schedule->plan->timeout : hung,
                   .keep_output =
                       schedule->trial->reports_figures || schedule->trial->metrics != NULL,
                   .show_output = schedule->plan->show_output,
                   .tick = show_progress,
                   .context = schedule};
}

static void prepare(Schedule *schedule) {
  RunSpec spec = run_shell_spec(shared_spec(schedule), schedule->trial->prepare);
  g_auto(RunResult) run = run_once(&spec);
  g_autofree char *failure = run_failure_or_status(&run);
  if (failure != NULL && !runs_interruption()) {
    schedule->preparation_failed = true;
    terminal_progress(NULL, 0, 0);
    complain("--prepare '%s' %s%s%s", schedule->trial->prepare, failure,
             *run.error_line ? ": " : "", run.error_line);
  }
}

static void run_series(Schedule *schedule, Series *series, unsigned round) {
  if (!is_alive(series) || must_stop(schedule)) {
    return;
  }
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
  FOR_EACH_ITEM(const Series, series, schedule->series) {
    if (is_alive(series) && is_plain(&series->entrant->contender)) {
      return series->status;
    }
    all_zero &= !is_alive(series) || series->status == 0;
  }
  if (all_zero) {
    return 0;
  }
  GStrv argv = g_array_index(schedule->series, Series, 0).entrant->argv;
  Entrant alone = {"system", system_contender, .argv = argv};
  Series series = series_open(schedule->trial, &alone);
  run_series(schedule, &series, 0);
  series_close(&series);
  return is_alive(&series) ? series.status : 0;
}

/* That is normal for grep, but more often a mistake, of which the user should hear at once. */
static void point_out_status(Schedule *schedule) {
  FOR_EACH_ITEM(Series, series, schedule->series) {
    if (is_alive(series) && series->status == schedule->right_status) {
      g_autofree char *words = text_line(series->error_line);
      free(series->row.note);
      series->row.note = g_strdup_printf("the program exits with status %d even on its own%s%s",
                                         series->status, *words ? ", and says: " : "", words);
      terminal_progress(NULL, 0, 0);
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
  FOR_EACH_ITEM(Series, series, schedule->series) {
    if (is_alive(series) && !must_stop(schedule) && series->status != schedule->right_status) {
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
  FOR_EACH_ITEM(const Entrant, entrant, schedule->trial->entrants) {
    if (entrant->needs_collector == needing_collector) {
      Series series = series_open(schedule->trial, entrant);
      g_array_append_val(schedule->series, series);
    }
  }
}

/* In the user's order, so that the baseline sets the time limit for the rest. */
static void run_first_round(Schedule *schedule, unsigned round) {
  const Series *first = &g_array_index(schedule->series, Series, 0);
  FOR_EACH_ITEM(Series, series, schedule->series) {
    /* If that happens with no contender, it would only be waited for again on each of them. */
    if (first->never_ready && is_plain(&first->entrant->contender) && is_alive(series)) {
      series_fail(series, g_strconcat("was not tried: the server did not get ready even on ",
                                      first->row.contender, NULL));
    }
    run_series(schedule, series, round);
    if (series == first && first->used_collector) {
      open_series(schedule, true);
    }
  }
}

/* Shuffled, so that no series always inherits the caches of the same other. */
static void run_later_round(Schedule *schedule, unsigned round) {
  g_autoptr(GPtrArray) order = g_ptr_array_new();
  FOR_EACH_ITEM(Series, series, schedule->series) {
    g_ptr_array_insert(order, g_random_int_range(0, (int)order->len + 1), series);
  }
  FOR_EACH(Series, series, order) {
    run_series(schedule, series, round);
  }
}

static bool wants_another_round(const Schedule *schedule, unsigned finished) {
  double cost = round_cost(schedule);
  if (isnan(cost) || finished >= schedule->most_rounds) {
    return false;
  }
  return finished < schedule->least_rounds ||
         (pace_now() - schedule->start) + cost <= schedule->seconds;
}

/* Returns the number of rounds that were finished. */
static unsigned run_rounds(Schedule *schedule) {
  unsigned finished = 0;
  for (unsigned pass = 0; pass == 0 || wants_another_round(schedule, finished); pass++) {
    unsigned round = pass < schedule->warmups ? 0 : finished + 1;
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

static _Noreturn void keep_busy(void) {
  prctl(PR_SET_NAME, "croft-load");
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  sigprocmask(SIG_UNBLOCK, &terminate, NULL);
  for (;;) {
  }
}

static unsigned run_under_load(Schedule *schedule, unsigned load) {
  g_autofree pid_t *busy = g_new(pid_t, load);
  for (unsigned i = 0; i < load; i++) {
    busy[i] = child_fork(SIGKILL);
    if (busy[i] == 0) {
      keep_busy();
    }
  }
  unsigned rounds = run_rounds(schedule);
  for (unsigned i = 0; i < load; i++) {
    kill(busy[i], SIGKILL);
  }
  for (unsigned i = 0; i < load; i++) {
    waitpid(busy[i], NULL, 0);
  }
  return rounds;
}

static double weight(const MeasurePlan *plan, const Trial *trial) {
  bool runs_once = trial->table.repeatable && plan->runs == 0;
  return runs_once ? 1.0 / USUAL_LEAST_ROUNDS : 1;
}

static Schedule plan_trial(const MeasurePlan *plan, TimeBudget *budget, const Trial *trial) {
  double share = weight(plan, trial) / (budget->total_weight - budget->weight_begun);
  budget->weight_begun += weight(plan, trial);
  Schedule schedule = {
      plan,
      budget,
      trial,
      .warmups = plan->warmups_given ? (unsigned)plan->warmups : !trial->reports_figures,
      .least_rounds = plan->usual_least_runs ? plan->usual_least_runs : USUAL_LEAST_ROUNDS,
      .most_rounds = plan->usual_most_runs ? plan->usual_most_runs : USUAL_MOST_ROUNDS,
      .start = pace_now(),
      .seconds = (budget->seconds - (pace_now() - budget->start)) * share,
      .series = g_array_sized_new(FALSE, FALSE, sizeof(Series), trial->entrants->len),
      .right_status = trial->reports_figures ? 0 : STATUS_UNKNOWN};
  if (weight(plan, trial) < 1) {
    schedule.least_rounds = schedule.most_rounds = 1;
  } else if (plan->seconds > 0) {
    schedule.least_rounds = FEWEST_ROUNDS;
    schedule.most_rounds = plan->runs ? (unsigned)plan->runs : MOST_ROUNDS;
  } else if (plan->runs > 0) {
    schedule.least_rounds = schedule.most_rounds = (unsigned)plan->runs;
  }
  return schedule;
}

/* Adds its table. False, after a message, if its preparation failed. */
static bool run_trial(Schedule schedule, unsigned load, Results *results) {
  ResultTable *table = results_add_table(results, schedule.trial->table);
  table->load = load;
  open_series(&schedule, false);
  unsigned rounds = run_under_load(&schedule, load);
  results->interrupted = must_stop(&schedule);
  terminal_progress(NULL, 0, 0);
  FOR_EACH_ITEM(Series, series, schedule.series) {
    row_truncate(&series->row, rounds);
    if (is_alive(series) && rounds == 0) {
      series->row.error = g_strdup("was stopped before the first round was over");
    } else if (is_alive(series)) {
      machine_describe_contender(results, &series->entrant->contender);
    }
    series_close(series);
    table_add_row(table, series->row);
  }
  g_array_unref(schedule.series);
  return !schedule.preparation_failed;
}

int schedule_run(const MeasurePlan *plan, const Trial *trials, size_t count,
                 void (*finished)(const Results *results), Results *results) {
  unsigned repeats = plan->load > 0 ? 2 : 1;
  double usual = (plan->usual_seconds > 0 ? plan->usual_seconds : USUAL_SECONDS) * repeats;
  TimeBudget budget = {pace_now(), .seconds = plan->seconds > 0 ? plan->seconds : usual};
  for (size_t i = 0; i < count; i++) {
    budget.total_weight += repeats * weight(plan, &trials[i]);
  }
  machine_describe(results);
  bool prepared = true;
  for (size_t i = 0; i < count * repeats && prepared && !runs_interruption(); i++) {
    Schedule schedule = plan_trial(plan, &budget, &trials[i / repeats]);
    prepared = run_trial(schedule, i % repeats == 0 ? 0 : (unsigned)plan->load, results);
    finished(results);
  }
  results->interrupted |= results->table_count < count * repeats;
  return runs_interruption() ? 128 + runs_interruption() : prepared ? 0 : EXIT_FAILURE;
}
