#include "bench/trials.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/lists.h"
#include "support/locate.h"
#include "support/message.h"
#include "support/names.h"
#include "symbols/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One row to be. */
typedef struct Pairing {
  const Variant *variant;
  Contender contender;
  guint rank;       /* rows go by this, and otherwise stay in the catalogue's order */
  bool own_setting; /* the contender's settings stand in for the variant's */
} Pairing;

Candidates candidates_of(const GPtrArray *with) {
  if (with != NULL) {
    return (Candidates){contenders_parse(with, classic_names), .chosen = true};
  }
  GArray *all = contenders_installed(LIST_ALLOCATORS);
  g_autoptr(GArray) collectors = contenders_installed(LIST_COLLECTORS);
  FOR_EACH_ITEM(const Contender, collector, collectors) {
    /* `croft` is already there, and stands for its collector where one is wanted. */
    if (collector->kind != CONTENDER_CROFT) {
      g_array_append_val(all, *collector);
    }
  }
  for (const char *const *name = classic_names; *name != NULL; name++) {
    Contender model = contender_named(*name, classic_names);
    g_array_append_val(all, model);
  }
  return (Candidates){all, .chosen = false};
}

static bool has_other_collector(const Candidates *candidates) {
  FOR_EACH_ITEM(const Contender, contender, candidates->contenders) {
    if (contender->kind == CONTENDER_LIBRARY && contender->collector != NULL) {
      return true;
    }
  }
  return false;
}

static bool suits(const Variant *variant, const Contender *contender,
                  const Candidates *candidates) {
  bool plain = contender->kind == CONTENDER_SYSTEM || contender->kind == CONTENDER_GLIBC;
  switch (variant->subject) {
  case SUBJECT_ALLOCATORS:
    return plain || contender->allocator != NULL;
  case SUBJECT_COLLECTORS:
    return contender->collector != NULL ||
           (plain && candidates->chosen && !has_other_collector(candidates));
  case SUBJECT_CROFT:
    return contender->kind == CONTENDER_CROFT &&
           (contender->takeover == TAKEOVER_BOTH || contender->takeover == TAKEOVER_MALLOC);
  case SUBJECT_CLASSIC:
    return contender->kind == CONTENDER_MODEL && g_str_equal(contender->base, variant->name);
  default:
    return false;
  }
}

static bool tunes_collector(const Contender *contender) {
  for (char **setting = contender->settings; setting != NULL && *setting != NULL; setting++) {
    if (g_str_has_prefix(*setting, "GC_")) {
      return true;
    }
  }
  return false;
}

/* The contenders of --with lead, in its order. Otherwise allocators come before collectors, and
 * libgc before Croft's, as the system's malloc does. */
static guint rank_of(const Variant *variant, guint index, const Candidates *candidates) {
  if (variant->subject == SUBJECT_SYSTEM || variant->subject == SUBJECT_CROFT) {
    return candidates->chosen ? candidates->contenders->len : 0;
  }
  bool is_crofts = g_array_index(candidates->contenders, Contender, index).kind == CONTENDER_CROFT;
  return candidates->chosen ? index : variant->subject == SUBJECT_COLLECTORS ? 1U + is_crofts : 0;
}

DEFINE_ORDER(by_rank, ASCENDING, Pairing, item->rank)

static GArray *pair_all(const Workload *workload, const Candidates *candidates) {
  GArray *pairings = g_array_new(FALSE, FALSE, sizeof(Pairing));
  for (const Variant *variant = workload->variants; variant->name != NULL; variant++) {
    if (variant->subject == SUBJECT_SYSTEM) {
      Pairing pairing = {variant, system_contender, .rank = rank_of(variant, 0, candidates)};
      g_array_append_val(pairings, pairing);
    }
    Takeover part = variant->subject == SUBJECT_COLLECTORS ? TAKEOVER_GC : TAKEOVER_MALLOC;
    for (guint i = 0; i < candidates->contenders->len; i++) {
      const Contender *contender = &g_array_index(candidates->contenders, Contender, i);
      /* One that carries its own collector settings is not swept through the workload's. */
      bool own_setting = variant->environment != NULL && tunes_collector(contender);
      if (suits(variant, contender, candidates) &&
          (!own_setting || variant == workload->variants)) {
        Pairing pairing = {variant, contender_part(contender, part),
                           rank_of(variant, i, candidates), own_setting};
        g_array_append_val(pairings, pairing);
      }
    }
  }
  g_array_sort(pairings, by_rank);
  return pairings;
}

char *case_obstacle(const Workload *workload, const Case *one, const Candidates *candidates) {
  g_autoptr(GArray) pairings = pair_all(workload, candidates);
  if (pairings->len == 0) {
    return g_strdup("none of the contenders can run it");
  }
  g_autofree char *interpreter = one->interpreter != NULL ? program_find(one->interpreter) : NULL;
  bool missing = one->interpreter != NULL && interpreter == NULL;
  return missing ? g_strdup_printf("it needs %s, which is not installed", one->interpreter) : NULL;
}

char *case_title(const Workload *workload, const Case *one) {
  return g_strjoin("/", workload->name, one->name[0] != '\0' ? one->name : NULL, NULL);
}

/* `text` has NAME=VALUE words with spaces or newlines between, or is NULL. */
static void assign_all(GStrv *settings, const char *text) {
  g_auto(GStrv) words = g_strsplit_set(text != NULL ? text : "", " \n", 0);
  for (char **word = words; *word != NULL; word++) {
    if (strchr(*word, '=') != NULL) {
      environment_assign(settings, *word);
    }
  }
}

static void assign_each(GStrv *settings, GStrv more) {
  for (; more != NULL && *more != NULL; more++) {
    environment_assign(settings, *more);
  }
}

static GStrv all_settings(const Workload *workload, const Case *one, const Variant *variant,
                          GStrv user_settings) {
  GStrv settings = g_new0(char *, 1);
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    environment_set(&settings, parameter->name, parameter->preset);
  }
  assign_all(&settings, one->settings);
  assign_all(&settings, variant->settings);
  assign_each(&settings, user_settings);
  return settings;
}

bool case_is_redundant(const Workload *workload, const Case *one, GStrv settings) {
  g_auto(GStrv) own = all_settings(workload, one, &(Variant){0}, settings);
  for (const Case *earlier = workload->cases; earlier != one; earlier++) {
    g_auto(GStrv) theirs = all_settings(workload, earlier, &(Variant){0}, settings);
    bool same = earlier->program == one->program && g_strv_length(own) == g_strv_length(theirs);
    for (char **setting = own; same && *setting != NULL; setting++) {
      same = g_strv_contains((const char *const *)theirs, *setting);
    }
    if (same) {
      return true;
    }
  }
  return false;
}

static GStrv make_command(const Workload *workload, const Case *one, const Variant *variant,
                          GStrv user_settings) {
  g_auto(GStrv) settings = all_settings(workload, one, variant, user_settings);
  const char *program = variant->program ? variant->program : one->program;
  g_autofree char *name =
      g_strconcat("croft/workloads/", program ? program : workload->program, NULL);
  g_autoptr(GStrvBuilder) command = g_strv_builder_new();
  g_strv_builder_add_many(command, one->interpreter, NULL);
  g_strv_builder_add_many(command, must_locate_library(name), workload->name, NULL);
  g_strv_builder_addv(command, (const char **)settings);
  return g_strv_builder_end(command);
}

/* Returns what the preparation prints. */
static char *prepare(const Workload *workload, const Case *one, GStrv settings) {
  g_auto(GStrv) command =
      make_command(workload, one, &(Variant){.settings = "prepare=1"}, settings);
  int status = 0;
  char *output = child_output(command, NULL, &status);
  if (status != 0) {
    fail(EXIT_FAILURE, "cannot prepare %s: %s %s", case_title(workload, one), shell_join(command),
         child_describe_status(status));
  }
  return output;
}

static char *row_name(const Pairing *pairing) {
  const char *variant = pairing->own_setting ? "" : pairing->variant->name;
  const char *contender = pairing->contender.name;
  switch (pairing->variant->subject) {
  case SUBJECT_SYSTEM:
    return g_strdup(variant);
  case SUBJECT_CLASSIC:
    return g_strdup(contender);
  case SUBJECT_CROFT:
    return g_str_equal(contender, "croft") ? g_strdup(variant)
                                           : g_strdup_printf("%s on %s", variant, contender);
  default:
    return g_strdup_printf("%s%s%s", contender, variant[0] != '\0' ? " " : "", variant);
  }
}

/* Takes `title`. */
static ResultTable *add_trial(GArray *trials, char *title, const Workload *workload,
                              const Case *one, const Candidates *candidates, GStrv settings) {
  Trial trial = {
      .table = {title, .headline = workload->headline, .repeatable = workload->repeatable},
      .entrants = g_array_new(FALSE, FALSE, sizeof(Entrant)),
      .reports_figures = true};
  g_autoptr(GArray) pairings = pair_all(workload, candidates);
  FOR_EACH_ITEM(const Pairing, pairing, pairings) {
    const Variant *variant = pairing->variant;
    Entrant entrant = {row_name(pairing), pairing->contender,
                       make_command(workload, one, variant, settings),
                       .chosen_in_source =
                           variant->subject == SUBJECT_SYSTEM || variant->subject == SUBJECT_CROFT};
    entrant.contender.settings = NULL;
    assign_all(&entrant.contender.settings, pairing->own_setting ? NULL : variant->environment);
    assign_each(&entrant.contender.settings, pairing->contender.settings);
    g_array_append_val(trial.entrants, entrant);
  }
  g_array_append_val(trials, trial);
  return &g_array_index(trials, Trial, trials->len - 1).table;
}

static uint64_t count_setting(const Workload *workload, GStrv settings, const char *name) {
  const Parameter *parameter = workload_parameter(workload, name);
  const char *value = g_environ_getenv(settings, name);
  return (uint64_t)parameter_number(parameter, value != NULL ? value : parameter->preset);
}

/* Each is named for its seed, so that it can be run again. */
static void add_draws(GArray *trials, const Workload *workload, const Candidates *candidates,
                      GStrv *settings) {
  enum { FRESH_SEEDS = 1000000, MOST_SHOWN_WHOLE = 3 };
  uint64_t first = count_setting(workload, *settings, "seed");
  uint64_t count = count_setting(workload, *settings, "draws");
  first = first != 0 ? first : 1 + g_random_int() % FRESH_SEEDS;
  for (uint64_t seed = first; seed < first + count; seed++) {
    char *title = g_strdup_printf("%s/%" PRIu64, workload->name, seed);
    environment_set(settings, "seed", strchr(title, '/') + 1);
    ResultTable *table = add_trial(trials, title, workload, workload->cases, candidates, *settings);
    table->brief = count > MOST_SHOWN_WHOLE;
    table->settings = prepare(workload, workload->cases, *settings);
  }
}

void add_case(GArray *trials, const Workload *workload, const Case *one,
              const Candidates *candidates, GStrv settings) {
  g_auto(GStrv) own = NULL;
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    const char *value = g_environ_getenv(settings, parameter->name);
    if (value != NULL) {
      environment_set(&own, parameter->name, value);
    }
  }
  if (one->prepared) {
    g_autofree char *calibrated = prepare(workload, one, own);
    assign_all(&own, calibrated);
  }
  if (workload->drawn) {
    add_draws(trials, workload, candidates, &own);
  } else {
    add_trial(trials, case_title(workload, one), workload, one, candidates, own)->settings =
        own != NULL ? g_strjoinv(" ", own) : NULL;
  }
}
