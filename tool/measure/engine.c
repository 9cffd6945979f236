#include "measure/engine.h"

#include "measure/machine.h"
#include "measure/run.h"
#include "measure/schedule.h"
#include "process/pace.h"
#include "support/message.h"

#include <errno.h>
#include <glib.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  USUAL_SECONDS = 15,
  USUAL_LEAST_ROUNDS = 5,  /* with fewer, the confidence interval is too wide to be of much use */
  USUAL_MOST_ROUNDS = 100, /* by then it is narrower than any difference that matters */
  FEWEST_ROUNDS = 3,       /* within a time that the user gave; two can tell almost nothing */
  MOST_ROUNDS = 10000,
};

typedef struct Engine {
  const MeasurePlan *plan;
  const Observer *observer;
  Results *results;
  double start, seconds;
  double total_weight, weight_begun; /* the latter includes the current trial */
  const Trial *trial;
} Engine;

static bool runs_once(const MeasurePlan *plan, const Trial *trial) {
  return trial->table.repeatable && plan->runs == 0;
}

/* Its claim on the time. */
static double weight(const MeasurePlan *plan, const Trial *trial) {
  return runs_once(plan, trial) ? 1.0 / USUAL_LEAST_ROUNDS : 1;
}

static void pass_on_progress(void *context, const char *entrant, double trial_left) {
  const Engine *engine = context;
  double spent = pace_now() - engine->start;
  double until_trial_ends = spent + trial_left;
  double total = until_trial_ends * engine->total_weight / engine->weight_begun;
  if (engine->total_weight > engine->weight_begun && engine->plan->runs == 0) {
    total = fmax(total, engine->seconds); /* later trials take up what is left */
  }
  g_autofree char *activity = NULL;
  if (entrant != NULL) {
    activity = engine->trial->command != NULL
                   ? g_strdup(entrant)
                   : g_strdup_printf("%s, %s", engine->trial->table.workload, entrant);
  }
  engine->observer->progress(activity, spent, total - spent);
}

static ScheduleRules make_rules(Engine *engine, const Trial *trial) {
  const MeasurePlan *plan = engine->plan;
  double share = weight(plan, trial) / (engine->total_weight - engine->weight_begun);
  ScheduleRules rules = {
      .warmups = plan->warmups_given ? (unsigned)plan->warmups : !trial->reports_figures,
      .least_rounds = plan->usual_least_runs ? plan->usual_least_runs : USUAL_LEAST_ROUNDS,
      .most_rounds = plan->usual_most_runs ? plan->usual_most_runs : USUAL_MOST_ROUNDS,
      .seconds = (engine->seconds - (pace_now() - engine->start)) * share,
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
  for (guint i = 0; i < trial->entrants->len; i++) {
    const Entrant *entrant = &g_array_index(trial->entrants, Entrant, i);
    FOR_EACH_ROW(row, table) {
      if (row->error == NULL && g_str_equal(row->contender, entrant->name)) {
        machine_describe_contender(results, &entrant->contender);
      }
    }
  }
}

static pid_t start_busy_process(void) {
  pid_t parent = getpid(), child = fork();
  if (child < 0) {
    fail(EXIT_FAILURE, "cannot start the busy processes of --load: %s", strerror(errno));
  }
  if (child > 0) {
    return child;
  }
  prctl(PR_SET_NAME, "croft-load");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  sigprocmask(SIG_UNBLOCK, &terminate, NULL);
  for (volatile bool has_parent = getppid() == parent; has_parent;) {
  }
  _exit(EXIT_SUCCESS);
}

static bool run_trial(Engine *engine, const Trial *trial, unsigned load) {
  ResultTable *table = results_add_table(engine->results, trial->table);
  table->load = load;
  ScheduleRules rules = make_rules(engine, trial);
  engine->trial = trial;
  engine->weight_begun += weight(engine->plan, trial);

  g_autofree pid_t *busy = g_new(pid_t, load);
  for (unsigned i = 0; i < load; i++) {
    busy[i] = start_busy_process();
  }
  bool prepared = schedule_run(trial, &rules, table);
  for (unsigned i = 0; i < load; i++) {
    kill(busy[i], SIGKILL);
  }
  for (unsigned i = 0; i < load; i++) {
    waitpid(busy[i], NULL, 0);
  }
  engine->results->interrupted = !prepared || runs_interruption();

  engine->observer->progress(NULL, 0, 0);
  describe_contenders(engine->results, trial, table);
  if (engine->observer->finished != NULL) {
    engine->observer->finished(engine->results);
  }
  return prepared;
}

int engine_run(const MeasurePlan *plan, const Trial *trials, size_t count, const Observer *observer,
               Results *results) {
  size_t repeats = plan->load > 0 ? 2 : 1;
  double usual = (plan->usual_seconds > 0 ? plan->usual_seconds : USUAL_SECONDS) * (double)repeats;
  Engine engine = {.plan = plan,
                   .observer = observer,
                   .results = results,
                   .start = pace_now(),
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
