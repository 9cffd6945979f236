/* croft bench: compares allocators and collectors on the built-in workloads. */

#include "bench/trials.h"
#include "cli/comparison.h"
#include "support/environment.h"
#include "support/lists.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  SECONDS_A_TRIAL = 10,
  SECONDS_IN_ALL = 55, /* leaves room in the minute for the preparations */
  MOST_ROUNDS = 10,    /* when time is short, so that quick trials leave theirs to slow ones */
  LEAST_ROUNDS = 3,    /* the workloads differ by more than programs do, so fewer will tell */
};

typedef struct Choice {
  const Workload *workload;
  const Case *one;
  bool named; /* by its own name, so it must not be passed over */
} Choice;

static GStrv settings; /* those that the user made, as NAME=VALUE */
static bool lists;
static GArray *choices;

static const Option options[] = {
    {"list", NULL, "describe the workloads, or the cases and parameters of those named",
     .flag = &lists},
    {0},
};

static void parse_parameter(const Option *option, const char *value) {
  environment_set(&settings, option->name, value);
}

/* The caller frees it. */
static char *parameter_value(const Parameter *parameter) {
  static const char *const kinds[] = {
      [PARAMETER_COUNT] = "N", [PARAMETER_BYTES] = "SIZE", [PARAMETER_SECONDS] = "DURATION"};
  return g_strdelimit(g_strdup(parameter->choices ? parameter->choices : kinds[parameter->kind]),
                      " ", '|');
}

/* Workloads that share a parameter's name share its choices, too. */
static void add_parameters(GPtrArray *all) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
      if (g_hash_table_add(seen, (void *)parameter->name)) {
        Option option = {parameter->name, parameter_value(parameter), .parse = parse_parameter};
        g_ptr_array_add(all, g_memdup2(&option, sizeof option));
      }
    }
  }
}

static void choose(const Workload *workload, const Case *one, bool named) {
  FOR_EACH_ITEM(const Choice, choice, choices) {
    if (choice->one == one && choice->workload == workload) {
      return;
    }
  }
  g_array_append_vals(choices, &(Choice){workload, one, named}, 1);
}

typedef enum Selection { BY_DEFAULT, BY_ALL, BY_NAME } Selection;

static void choose_workload(const Workload *workload, Selection reason) {
  for (const Case *one = workload->cases; one->name != NULL; one++) {
    bool interpreted = one->interpreter != NULL; /* optional, and too slow for the default run */
    if (!(interpreted && reason == BY_DEFAULT) && !case_is_redundant(workload, one, settings)) {
      choose(workload, one, reason == BY_NAME && !interpreted);
    }
  }
}

static void choose_many(Selection reason) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    if (reason == BY_ALL || workload->by_default) {
      choose_workload(workload, reason);
    }
  }
}

/* "drawn/1234", as a draw is named in the results. */
static void choose_draw(const Workload *workload, const char *seed) {
  if (g_environ_getenv(settings, "seed") != NULL) {
    usage_error("%s/%s gives a second seed; for several draws, use --seed and --draws",
                workload->name, seed);
  }
  environment_set(&settings, "seed", seed);
  if (g_environ_getenv(settings, "draws") == NULL) {
    environment_set(&settings, "draws", "1");
  }
  choose_workload(workload, BY_NAME);
}

static void choose_by_name(char *name) {
  char *case_name = name;
  const Workload *workload = workload_find(strsep(&case_name, "/"));
  if (workload == NULL) {
    fail(EXIT_USAGE, "unknown workload '%s'; 'croft bench --list' describes them all", name);
  }
  if (case_name == NULL) {
    choose_workload(workload, BY_NAME);
    return;
  }
  if (workload->drawn) {
    choose_draw(workload, case_name);
    return;
  }
  for (const Case *one = workload->cases; one->name != NULL; one++) {
    if (g_str_equal(one->name, case_name)) {
      choose(workload, one, true);
      return;
    }
  }
  fail(EXIT_USAGE, "%s has no case '%s'; 'croft bench --list %s' describes it", name, case_name,
       name);
}

static void print_summary(const Workload *workload) {
  printf("%-20s%c %s\n", workload->name, workload->by_default ? '*' : ' ', workload->summary);
}

static void list_all(void) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    print_summary(workload);
  }
  puts("\n* is in the default run. 'croft bench --list WORKLOAD' gives its cases and parameters.");
}

static void describe(const HelpPage *page, const Workload *workload) {
  for (const Case *one = workload->cases; one->name != NULL && one->name[0] != '\0'; one++) {
    g_autofree char *title = case_title(workload, one);
    page->entry(title, one->settings != NULL ? one->settings : "the defaults");
  }
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    g_autofree char *value = parameter_value(parameter);
    g_autofree char *term = g_strdup_printf("--%s %s", parameter->name, value);
    g_autofree char *meaning =
        g_strdup_printf("%s (default %s)", parameter->summary, parameter->preset);
    page->entry(term, meaning);
  }
}

static void append_sections(const HelpPage *page) {
  comparison_describe_contenders(page);
  for (const Workload *workload = workloads; page == &manual_page && workload->name != NULL;
       workload++) {
    g_autofree char *title = g_strconcat("Workload ", workload->name, NULL);
    page->heading(title);
    page->prose(workload->summary);
    describe(page, workload);
  }
}

static void offer_workloads(const char *start) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    printf("%s\t%s\n", workload->name, workload->summary);
    for (const Case *one = workload->cases; strchr(start, '/') && one->name != NULL; one++) {
      g_autofree char *title = case_title(workload, one);
      printf("%s\t%s\n", title, one->settings != NULL ? one->settings : "");
    }
  }
}

static void list_chosen(void) {
  const Workload *previous = NULL;
  FOR_EACH_ITEM(const Choice, choice, choices) {
    if (choice->workload != previous) {
      fputs(previous != NULL ? "\n" : "", stdout);
      print_summary(previous = choice->workload);
      describe(&terminal_page, choice->workload);
    }
  }
}

static void check_setting(const char *name, const char *value) {
  bool used = false;
  FOR_EACH_ITEM(const Choice, choice, choices) {
    const Workload *workload = choice->workload;
    const Parameter *parameter = workload_parameter(workload, name);
    char expected[128];
    if (parameter != NULL && !parameter_accepts(parameter, value, expected, sizeof expected)) {
      usage_error("in %s, --%s needs %s, not '%s'", workload->name, name, expected, value);
    }
    used |= parameter != NULL;
  }
  if (!used) {
    usage_error("--%s is not a parameter of the chosen workloads", name);
  }
}

/* A case that cannot run is left out, unless the user asked for it. */
static bool can_run(const Choice *choice, const Candidates *candidates) {
  g_autofree char *obstacle = case_obstacle(choice->workload, choice->one, candidates);
  g_autofree char *title = case_title(choice->workload, choice->one);
  if (obstacle != NULL && choice->named) {
    fail(EXIT_USAGE, "cannot run %s: %s", title, obstacle);
  } else if (obstacle != NULL) {
    complain("skipping %s: %s", title, obstacle);
  }
  return obstacle == NULL;
}

static int run_chosen(void) {
  for (char **setting = settings; setting != NULL && *setting != NULL; setting++) {
    g_auto(GStrv) sides = g_strsplit(*setting, "=", 2);
    check_setting(sides[0], sides[1]);
  }
  Candidates candidates = candidates_of(comparison.with);
  GArray *trials = g_array_new(FALSE, FALSE, sizeof(Trial));
  FOR_EACH_ITEM(const Choice, choice, choices) {
    if (can_run(choice, &candidates)) {
      add_case(trials, choice->workload, choice->one, &candidates, settings);
    }
  }
  double wanted = SECONDS_A_TRIAL * (double)trials->len;
  comparison.plan.usual_seconds = fmin(wanted, SECONDS_IN_ALL);
  comparison.plan.usual_least_runs = LEAST_ROUNDS;
  comparison.plan.usual_most_runs = wanted > SECONDS_IN_ALL ? MOST_ROUNDS : 0;
  return comparison_run((Trial *)trials->data, trials->len);
}

static int bench_main(char **names) {
  choices = g_array_new(FALSE, FALSE, sizeof(Choice));
  for (char **name = names; *name != NULL; name++) {
    if (g_str_equal(*name, "all")) {
      choose_many(BY_ALL);
    } else {
      choose_by_name(*name);
    }
  }
  if (lists) {
    names[0] == NULL ? list_all() : list_chosen();
    return EXIT_SUCCESS;
  }
  if (names[0] == NULL) {
    choose_many(BY_DEFAULT);
  }
  return run_chosen();
}

const Command bench_command = {
    "bench",
    "Compare allocators and collectors on built-in workloads",
    .usage = "[WORKLOAD[/CASE]...]",
    .description =
        "Compares allocators and collectors on built-in workloads. With none named, it runs a "
        "selection that takes about a minute; 'all' names every one. A workload's parameters are "
        "options too, as in 'croft bench containers --threads 4'.\n"
        "'croft bench drawn --seed 7 --draws 20' runs workloads that no allocator was tuned on. In "
        "wastage and reuse, simulations of the classic allocators bsd, gnu, csri and lea take part "
        "too.",
    .options = {options, comparison_options, output_options},
    .operands = OPERANDS_OTHER,
    .run = bench_main,
    .add_options = add_parameters,
    .append = append_sections,
    .offer = offer_workloads,
};
