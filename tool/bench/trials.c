#include "bench/trials.h"

#include "bench/describe.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/memory.h"
#include "symbols/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One row to be. */
typedef struct Pairing {
  const Variant *variant;
  Contender contender;
  size_t rank;      /* the contender's place among the candidates */
  bool own_setting; /* the contender's settings stand in for the variant's */
} Pairing;

typedef struct Pairings {
  Pairing *items;
  size_t count;
} Pairings;

Candidates candidates_of(const Words *with) {
  if (with->count > 0) {
    return (Candidates){contenders_parse(with, classic_names), .chosen = true};
  }
  Contenders all = contenders_installed(), collectors = contenders_installed_collectors();
  for (size_t i = 0; i < collectors.count; i++) {
    /* `croft` is already there, and stands for its collector where one is wanted. */
    if (collectors.items[i].kind != CONTENDER_CROFT) {
      *APPEND(all.items, all.count) = collectors.items[i];
    }
  }
  free(collectors.items);
  for (const char *const *name = classic_names; *name != NULL; name++) {
    *APPEND(all.items, all.count) = contender_named(*name, classic_names);
  }
  return (Candidates){all, .chosen = false};
}

static bool has_other_collector(const Candidates *candidates) {
  for (size_t i = 0; i < candidates->contenders.count; i++) {
    const Contender *contender = &candidates->contenders.items[i];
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
    return contender->kind == CONTENDER_MODEL && strcmp(contender->base, variant->name) == 0;
  default:
    return false;
  }
}

static bool tunes_collector(const Contender *contender) {
  for (size_t i = 0; i < contender->settings.count; i++) {
    if (strncmp(contender->settings.items[i], "GC_", strlen("GC_")) == 0) {
      return true;
    }
  }
  return false;
}

static void pair_variant(Pairings *pairings, const Variant *variant, bool first,
                         const Candidates *candidates) {
  if (variant->subject == SUBJECT_SYSTEM) {
    *APPEND(pairings->items, pairings->count) =
        (Pairing){variant, system_contender, .rank = candidates->contenders.count};
  }
  Takeover part = variant->subject == SUBJECT_COLLECTORS ? TAKEOVER_GC : TAKEOVER_MALLOC;
  for (size_t i = 0; i < candidates->contenders.count; i++) {
    const Contender *contender = &candidates->contenders.items[i];
    /* A contender that carries its own collector settings is not swept through the workload's. */
    bool own_setting = variant->environment != NULL && tunes_collector(contender);
    if (suits(variant, contender, candidates) && (!own_setting || first)) {
      *APPEND(pairings->items, pairings->count) =
          (Pairing){variant, contender_part(contender, part), i, own_setting};
    }
  }
}

/* The contenders of --with lead, in its order. Otherwise allocators come before collectors, and
 * libgc before Croft's, as the system's malloc does. */
static size_t sort_key(const Pairing *pairing, const Candidates *candidates) {
  if (candidates->chosen) {
    return pairing->variant->subject == SUBJECT_CROFT ? candidates->contenders.count
                                                      : pairing->rank;
  }
  bool collects = pairing->variant->subject == SUBJECT_COLLECTORS;
  return (size_t)collects + (size_t)(collects && pairing->contender.kind == CONTENDER_CROFT);
}

static Pairings pair_all(const Workload *workload, const Candidates *candidates) {
  Pairings pairings = {0};
  for (const Variant *variant = workload->variants; variant->name != NULL; variant++) {
    pair_variant(&pairings, variant, variant == workload->variants, candidates);
  }
  /* By insertion, which keeps equals in the catalogue's order. */
  for (size_t i = 1; i < pairings.count; i++) {
    Pairing moving = pairings.items[i];
    size_t j = i;
    for (; j > 0 && sort_key(&pairings.items[j - 1], candidates) > sort_key(&moving, candidates);
         j--) {
      pairings.items[j] = pairings.items[j - 1];
    }
    pairings.items[j] = moving;
  }
  return pairings;
}

char *case_obstacle(const Workload *workload, const Case *one, const Candidates *candidates) {
  Pairings pairings = pair_all(workload, candidates);
  free(pairings.items);
  if (pairings.count == 0) {
    return must_copy("none of the contenders can run it");
  }
  char *interpreter = one->interpreter != NULL ? program_find(one->interpreter) : NULL;
  bool missing = one->interpreter != NULL && interpreter == NULL;
  free(interpreter);
  return missing ? must_format("it needs %s, which is not installed", one->interpreter) : NULL;
}

char *case_title(const Workload *workload, const Case *one) {
  return must_format("%s%s%s", workload->name, one->name[0] != '\0' ? "/" : "", one->name);
}

static void add_split(Words *words, const char *text, const char *separators) {
  Words pieces = words_split(text != NULL ? text : "", separators);
  words_add_all(words, pieces.items);
  words_free(&pieces);
}

static Words make_command(const Workload *workload, const Case *one, const Variant *variant,
                          const Words *settings) {
  const char *program = variant->program ? variant->program : one->program;
  char *name = must_format("croft/workloads/%s", program ? program : workload->program);
  char *path = must_locate_library(name);
  Words command = {0};
  add_split(&command, one->interpreter, " ");
  words_add(&command, path);
  words_add(&command, workload->name);
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    char *preset = must_format("%s=%s", parameter->name, parameter->preset);
    words_add(&command, preset);
    free(preset);
  }
  add_split(&command, one->settings, " ");
  add_split(&command, variant->settings, " ");
  words_add_all(&command, settings->items);
  free(path);
  free(name);
  return command;
}

/* Adds what the preparation prints to `settings`. */
static void prepare(const Workload *workload, const Case *one, Words *settings) {
  Words command = make_command(workload, one, &(Variant){0}, settings);
  words_add(&command, "prepare=1");
  Words environment = environment_inherit();
  int status = 0;
  char *output = child_output(command.items[0], command.items, &environment, &status);
  if (status != 0) {
    fail(EXIT_FAILURE, "cannot prepare %s: %s %s", case_title(workload, one),
         shell_join(command.items), child_describe_status(status));
  }
  add_split(settings, output, "\n");
  free(output);
  words_free(&environment);
  words_free(&command);
}

static char *row_name(const Pairing *pairing) {
  const char *variant = pairing->own_setting ? "" : pairing->variant->name;
  const char *contender = pairing->contender.name;
  switch (pairing->variant->subject) {
  case SUBJECT_SYSTEM:
    return must_copy(variant);
  case SUBJECT_CLASSIC:
    return must_copy(contender);
  case SUBJECT_CROFT:
    return strcmp(contender, "croft") == 0 ? must_copy(variant)
                                           : must_format("%s on %s", variant, contender);
  default:
    return must_format("%s%s%s", contender, variant[0] != '\0' ? " " : "", variant);
  }
}

static void enter(Trial *trial, const Pairing *pairing, const Words *command) {
  Contender contender = pairing->contender;
  contender.settings = (Words){0};
  add_split(&contender.settings, pairing->own_setting ? NULL : pairing->variant->environment, " ");
  words_add_all(&contender.settings, pairing->contender.settings.items);
  char *name = row_name(pairing);
  Subject subject = pairing->variant->subject;
  trial_enter(trial, name, &contender, command->items)->chosen_in_source =
      subject == SUBJECT_SYSTEM || subject == SUBJECT_CROFT;
  free(name);
}

static Trial *add_trial(GArray *trials, const char *title, const Workload *workload,
                        const Case *one, const Candidates *candidates, const Words *settings) {
  g_array_set_size(trials, trials->len + 1);
  Trial *trial = &g_array_index(trials, Trial, trials->len - 1);
  trial->workload = g_strdup(title);
  trial->reports_figures = true;
  trial->headline = workload->headline;
  trial->repeatable = workload->repeatable;

  Pairings pairings = pair_all(workload, candidates);
  for (const Pairing *pairing = pairings.items; pairing < pairings.items + pairings.count;
       pairing++) {
    Words command = make_command(workload, one, pairing->variant, settings);
    enter(trial, pairing, &command);
    words_free(&command);
  }
  free(pairings.items);
  return trial;
}

static uint64_t count_setting(const Workload *workload, const Words *settings, const char *name) {
  const Parameter *parameter = workload_parameter(workload, name);
  const char *value = environment_get(settings, name);
  return (uint64_t)parameter_number(parameter, value != NULL ? value : parameter->preset);
}

/* Each is named for its seed, so that it can be run again. */
static void add_draws(GArray *trials, const Workload *workload, const Candidates *candidates,
                      Words *settings) {
  enum { FRESH_SEEDS = 1000000, MOST_SHOWN_WHOLE = 3 };
  uint64_t first = count_setting(workload, settings, "seed");
  uint64_t count = count_setting(workload, settings, "draws");
  first = first != 0 ? first : 1 + monotonic_ns() / 1000 % FRESH_SEEDS;
  for (uint64_t seed = first; seed < first + count; seed++) {
    char *title = must_format("%s/%" PRIu64, workload->name, seed);
    environment_set(settings, "seed", strchr(title, '/') + 1);
    Trial *trial = add_trial(trials, title, workload, workload->cases, candidates, settings);
    if (workload->drawn == DRAWN_STORY) {
      Story story = story_from_seed(seed, count_setting(workload, settings, "bytes"));
      trial->settings = story_describe(&story);
    } else {
      Draw draw = draw_from_seed(seed);
      trial->settings = draw_describe(&draw);
    }
    trial->brief = count > MOST_SHOWN_WHOLE;
    free(title);
  }
}

void add_case(GArray *trials, const Workload *workload, const Case *one,
              const Candidates *candidates, const Words *settings) {
  Words own = {0};
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    const char *value = environment_get(settings, parameter->name);
    if (value != NULL) {
      environment_set(&own, parameter->name, value);
    }
  }
  if (one->prepared) {
    prepare(workload, one, &own);
  }
  if (workload->drawn) {
    add_draws(trials, workload, candidates, &own);
  } else {
    char *title = case_title(workload, one);
    add_trial(trials, title, workload, one, candidates, &own)->settings =
        own.count > 0 ? words_join(&own, " ") : NULL;
    free(title);
  }
  words_free(&own);
}
