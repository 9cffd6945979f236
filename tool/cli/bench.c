/* croft bench: compares allocators and collectors on the built-in workloads. */

#include "bench/trials.h"
#include "cli/command.h"
#include "support/environment.h"
#include "support/memory.h"
#include "support/options.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: croft bench [OPTION...] [WORKLOAD[/CASE]...]\n"
    "\n"
    "Compares allocators and collectors on built-in workloads. With none named, it runs a "
    "selection\n"
    "that takes about a minute; 'all' names every one. A workload's parameters are options too, "
    "as\n"
    "in 'croft bench containers --threads 4'.\n"
    "\n"
    "'croft bench drawn --seed 7 --draws 20' runs workloads that no allocator was tuned on. In\n"
    "wastage and reuse, simulations of the classic allocators bsd, gnu, csri and lea take part "
    "too.\n"
    "\n"
    "Options:\n"
    "  --list              describe the workloads, or the cases and parameters of those named\n";

enum {
  OPTION_PARAMETER = 0x2000, /* plus its place in the table of options */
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

typedef struct Bench {
  Comparison comparison;
  Words parameter_names, settings; /* those that the user set; the latter as NAME=VALUE */
  bool list;
  Choice *choices;
  size_t choice_count;
} Bench;

static struct option *make_options(void) {
  static const struct option fixed[] = {
      {"list", no_argument, NULL, 'l'}, {"help", no_argument, NULL, 'h'}, COMPARISON_OPTIONS};
  struct option *options = NULL;
  size_t count = 0;
  for (size_t i = 0; i < COUNT_OF(fixed); i++) {
    *APPEND(options, count) = fixed[i];
  }
  Words seen = {0};
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
      if (!words_contain(&seen, parameter->name)) {
        words_add(&seen, parameter->name);
        int value = OPTION_PARAMETER + (int)count;
        *APPEND(options, count) = (struct option){parameter->name, required_argument, NULL, value};
      }
    }
  }
  words_free(&seen);
  *APPEND(options, count) = (struct option){0};
  return options;
}

static void read_options(Bench *bench, int argc, char **argv) {
  struct option *options = make_options();
  for (int option; (option = next_option(argc, argv, "h", options)) != -1;) {
    if (option >= OPTION_PARAMETER) {
      const char *name = options[option - OPTION_PARAMETER].name;
      words_add(&bench->parameter_names, name);
      environment_set(&bench->settings, name, optarg);
    } else if (option == 'l') {
      bench->list = true;
    } else if (!comparison_option(&bench->comparison, option, optarg)) {
      comparison_print_help(help);
      exit(EXIT_SUCCESS);
    }
  }
  free(options);
}

static void choose(Bench *bench, const Workload *workload, const Case *one, bool named) {
  for (size_t i = 0; i < bench->choice_count; i++) {
    if (bench->choices[i].one == one && bench->choices[i].workload == workload) {
      return;
    }
  }
  *APPEND(bench->choices, bench->choice_count) = (Choice){workload, one, named};
}

typedef enum Selection { BY_DEFAULT, BY_ALL, BY_NAME } Selection;

static void choose_workload(Bench *bench, const Workload *workload, Selection reason) {
  const Words *set = &bench->parameter_names;
  for (const Case *one = workload->cases; one->name != NULL; one++) {
    bool interpreted = one->interpreter != NULL; /* optional, and too slow for the default run */
    if (!(interpreted && reason == BY_DEFAULT) &&
        !case_is_redundant(workload, one, (const char *const *)set->items, set->count)) {
      choose(bench, workload, one, reason == BY_NAME && !interpreted);
    }
  }
}

static void choose_many(Bench *bench, Selection reason) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    if (reason == BY_ALL || workload->by_default) {
      choose_workload(bench, workload, reason);
    }
  }
}

/* "drawn/1234", as a draw is named in the results. */
static void choose_draw(Bench *bench, const Workload *workload, const char *seed) {
  if (environment_get(&bench->settings, "seed") != NULL) {
    usage_error("%s/%s gives a second seed; for several draws, use --seed and --draws",
                workload->name, seed);
  }
  words_add(&bench->parameter_names, "seed");
  environment_set(&bench->settings, "seed", seed);
  if (environment_get(&bench->settings, "draws") == NULL) {
    environment_set(&bench->settings, "draws", "1");
  }
  choose_workload(bench, workload, BY_NAME);
}

static void choose_by_name(Bench *bench, char *name) {
  char *case_name = name;
  const Workload *workload = workload_find(strsep(&case_name, "/"));
  if (workload == NULL) {
    fail(EXIT_USAGE, "unknown workload '%s'; 'croft bench --list' describes them all", name);
  }
  if (case_name == NULL) {
    choose_workload(bench, workload, BY_NAME);
    return;
  }
  if (workload->drawn) {
    choose_draw(bench, workload, case_name);
    return;
  }
  for (const Case *one = workload->cases; one->name != NULL; one++) {
    if (strcmp(one->name, case_name) == 0) {
      choose(bench, workload, one, true);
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

static void describe_parameter(const Parameter *parameter) {
  static const char *const kinds[] = {
      [PARAMETER_COUNT] = "N", [PARAMETER_BYTES] = "SIZE", [PARAMETER_SECONDS] = "DURATION"};
  Words values = words_split(parameter->choices ? parameter->choices : kinds[parameter->kind], " ");
  char *value = words_join(&values, "|");
  char *option = must_format("--%s %s", parameter->name, value);
  printf("  %-28s  %s (default %s)\n", option, parameter->summary, parameter->preset);
  free(option);
  free(value);
  words_free(&values);
}

static void describe(const Workload *workload) {
  print_summary(workload);
  for (const Case *one = workload->cases; one->name != NULL && one->name[0] != '\0'; one++) {
    char *title = case_title(workload, one);
    if (one->settings != NULL) {
      printf("  %-28s  %s\n", title, one->settings);
    } else {
      printf("  %s\n", title);
    }
    free(title);
  }
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    describe_parameter(parameter);
  }
}

static void list_chosen(const Bench *bench) {
  for (size_t i = 0; i < bench->choice_count; i++) {
    if (i == 0 || bench->choices[i].workload != bench->choices[i - 1].workload) {
      fputs(i > 0 ? "\n" : "", stdout);
      describe(bench->choices[i].workload);
    }
  }
}

static void check_setting(const Bench *bench, const char *name) {
  const char *value = environment_get(&bench->settings, name);
  bool used = false;
  for (size_t i = 0; i < bench->choice_count; i++) {
    const Workload *workload = bench->choices[i].workload;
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

/* Drops the cases that cannot run, unless the user asked for them. */
static void check_choices(Bench *bench, const Candidates *candidates) {
  size_t kept = 0;
  for (size_t i = 0; i < bench->choice_count; i++) {
    Choice choice = bench->choices[i];
    char *obstacle = case_obstacle(choice.workload, choice.one, candidates);
    char *title = case_title(choice.workload, choice.one);
    if (obstacle == NULL) {
      bench->choices[kept++] = choice;
    } else if (choice.named) {
      fail(EXIT_USAGE, "cannot run %s: %s", title, obstacle);
    } else {
      complain("skipping %s: %s", title, obstacle);
    }
    free(title);
    free(obstacle);
  }
  bench->choice_count = kept;
}

static int run_chosen(Bench *bench) {
  for (size_t i = 0; i < bench->parameter_names.count; i++) {
    check_setting(bench, bench->parameter_names.items[i]);
  }
  Comparison *comparison = &bench->comparison;
  Candidates candidates = candidates_of(comparison);
  check_choices(bench, &candidates);
  for (size_t i = 0; i < bench->choice_count; i++) {
    add_case(comparison, bench->choices[i].workload, bench->choices[i].one, &candidates,
             &bench->settings);
  }
  double wanted = SECONDS_A_TRIAL * (double)comparison->trial_count;
  comparison->plan.usual_seconds = fmin(wanted, SECONDS_IN_ALL);
  comparison->plan.usual_least_runs = LEAST_ROUNDS;
  comparison->plan.usual_most_runs = wanted > SECONDS_IN_ALL ? MOST_ROUNDS : 0;
  return comparison_run(comparison);
}

static int bench_main(int argc, char **argv) {
  Bench bench = {0};
  read_options(&bench, argc, argv);
  for (int i = optind; i < argc; i++) {
    if (strcmp(argv[i], "all") == 0) {
      choose_many(&bench, BY_ALL);
    } else {
      choose_by_name(&bench, argv[i]);
    }
  }
  if (bench.list && optind == argc) {
    list_all();
    return EXIT_SUCCESS;
  }
  if (bench.list) {
    list_chosen(&bench);
    return EXIT_SUCCESS;
  }
  if (optind == argc) {
    choose_many(&bench, BY_DEFAULT);
  }
  return run_chosen(&bench);
}

const Command bench_command = {"bench", "Compare allocators and collectors on built-in workloads",
                               30, bench_main};
