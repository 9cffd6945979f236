#include "measure/engine.h"

#include "measure/load.h"
#include "measure/machine.h"
#include "measure/run.h"
#include "measure/schedule.h"
#include "support/memory.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  USUAL_SECONDS = 15,
  USUAL_LEAST_ROUNDS = 5,  /* with fewer, the confidence interval is too wide to be of much use */
  USUAL_MOST_ROUNDS = 100, /* by then it is narrower than any difference that matters */
  FEWEST_ROUNDS = 3,       /* within a time that the user gave; two can tell almost nothing */
  MOST_ROUNDS = 10000,
};

typedef struct Engine {
  const Plan *plan;
  const Observer *observer;
  Results *results;
  uint64_t start_ns;
  double seconds;
  double total_weight, weight_begun; /* the latter includes the current trial */
  const Trial *trial;
} Engine;

static double seconds_spent(const Engine *engine) {
  return (double)(monotonic_ns() - engine->start_ns) / 1e9;
}

static bool runs_once(const Plan *plan, const Trial *trial) {
  return trial->repeatable && plan->runs == 0;
}

/* Its claim on the time. */
static double weight(const Plan *plan, const Trial *trial) {
  return runs_once(plan, trial) ? 1.0 / USUAL_LEAST_ROUNDS : 1;
}

static void pass_on_progress(void *context, const char *entrant, double trial_left) {
  const Engine *engine = context;
  double spent = seconds_spent(engine);
  double until_trial_ends = spent + trial_left;
  double total = until_trial_ends * engine->total_weight / engine->weight_begun;
  if (engine->total_weight > engine->weight_begun && engine->plan->runs == 0) {
    total = fmax(total, engine->seconds); /* later trials take up what is left */
  }
  char *activity = NULL;
  if (entrant != NULL) {
    activity = engine->trial->command != NULL
                   ? must_copy(entrant)
                   : must_format("%s, %s", engine->trial->workload, entrant);
  }
  engine->observer->progress(activity, spent, total - spent);
  free(activity);
}

static ScheduleRules make_rules(Engine *engine, const Trial *trial) {
  const Plan *plan = engine->plan;
  double share = weight(plan, trial) / (engine->total_weight - engine->weight_begun);
  ScheduleRules rules = {
      .warmups = plan->warmups_given ? (unsigned)plan->warmups : !trial->reports_figures,
      .least_rounds = plan->usual_least_runs ? plan->usual_least_runs : USUAL_LEAST_ROUNDS,
      .most_rounds = plan->usual_most_runs ? plan->usual_most_runs : USUAL_MOST_ROUNDS,
      .seconds = (engine->seconds - seconds_spent(engine)) * share,
      .timeout = plan->timeout,
      .show_output = plan->show_output,
      .progress = pass_on_progress,
      .context = engine};
  if (plan->seconds > 0) {
    rules.least_rounds = FEWEST_ROUNDS;
    rules.most_rounds = plan->runs ? (unsigned)plan->runs : MOST_ROUNDS;
  } else if (plan->runs > 0) {
    rules.least_rounds = rules.most_rounds = (unsigned)plan->runs;
  }
  if (runs_once(plan, trial)) {
    rules.least_rounds = rules.most_rounds = 1;
  }
  return rules;
}

static void describe_contenders(Results *results, const Trial *trial, const ResultTable *table) {
  for (size_t i = 0; i < trial->entrant_count; i++) {
    for (size_t j = 0; j < table->row_count; j++) {
      const Row *row = &table->rows[j];
      if (row->error == NULL && strcmp(row->contender, trial->entrants[i].name) == 0) {
        machine_describe_contender(results, &trial->entrants[i].contender);
      }
    }
  }
}

static bool run_trial(Engine *engine, const Trial *trial, unsigned busy_processes) {
  ResultTable *table = APPEND(engine->results->tables, engine->results->table_count);
  *table =
      (ResultTable){.workload = text_line(trial->workload),
                    .settings = trial->settings != NULL ? text_line(trial->settings) : NULL,
                    .headline = trial->headline != NULL ? must_copy(trial->headline) : NULL,
                    .repeatable = trial->repeatable,
                    .client = trial->server.client != NULL ? text_line(trial->server.client) : NULL,
                    .brief = trial->brief,
                    .load = busy_processes};
  for (size_t i = 0; i < trial->metric_count; i++) {
    *APPEND(table->metrics, table->metric_count) =
        (MetricName){must_copy(trial->metrics[i].name), trial->metrics[i].direction};
  }
  ScheduleRules rules = make_rules(engine, trial);
  engine->trial = trial;
  engine->weight_begun += weight(engine->plan, trial);

  Load load = load_start(busy_processes);
  bool prepared = schedule_run(trial, &rules, table);
  load_stop(&load);
  engine->results->interrupted = !prepared || runs_interruption();

  engine->observer->progress(NULL, 0, 0);
  describe_contenders(engine->results, trial, table);
  if (engine->observer->finished != NULL) {
    engine->observer->finished(engine->results);
  }
  return prepared;
}

int engine_run(const Plan *plan, const Trial *trials, size_t count, const Observer *observer,
               Results *results) {
  size_t repeats = plan->load > 0 ? 2 : 1;
  double usual = (plan->usual_seconds > 0 ? plan->usual_seconds : USUAL_SECONDS) * (double)repeats;
  Engine engine = {.plan = plan,
                   .observer = observer,
                   .results = results,
                   .start_ns = monotonic_ns(),
                   .seconds = plan->seconds > 0 ? plan->seconds : usual};
  for (size_t i = 0; i < count * repeats; i++) {
    engine.total_weight += weight(plan, &trials[i / repeats]);
  }
  machine_describe(results);

  bool prepared = true;
  for (size_t i = 0; i < count * repeats && prepared && !runs_interruption(); i++) {
    prepared =
        run_trial(&engine, &trials[i / repeats], i % repeats == 0 ? 0 : (unsigned)plan->load);
  }
  results->interrupted |= results->table_count < count * repeats;
  return runs_interruption() ? 128 + runs_interruption() : prepared ? 0 : EXIT_FAILURE;
}
