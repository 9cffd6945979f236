/* The language of --with:
 *
 *     LIST      = CONTENDER,CONTENDER...           \, is a comma within a contender
 *     CONTENDER = [LABEL=]WHAT:SETTING:SETTING...  WHAT is a known name, or the path of a library
 *     SETTING   = VARIABLE=VALUE | divisor=N | incremental | generational | croft_option[=VALUE] */

#include "measure/contender.h"

#include "os/options.h"
#include "support/memory.h"
#include "support/parse.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this the collector runs at nearly every allocation. */
enum { LARGEST_DIVISOR = 1000 };

static bool is_assignment(const char *text, const char *letters) {
  size_t length = strspn(text, letters);
  return length > 0 && text[length] == '=' && (text[0] < '0' || text[0] > '9');
}

static bool is_variable(const char *text) {
  return is_assignment(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

static bool is_option(const char *text) {
  return is_assignment(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

static void add_assignment(Contender *contender, const char *name, const char *value) {
  char *assignment = must_format("%s=%s", name, value);
  words_add(&contender->settings, assignment);
  free(assignment);
}

/* With the libraries' own parser, which would only warn, and in a run whose output is hidden. */
static void check_croft_option(const char *setting) {
  char *name = must_copy(setting), *value = name;
  strsep(&value, "=");
  if (!options_set(name, value)) {
    usage_error("'%s' is not a valid setting for Croft; see CROFT_OPTIONS in the manual", setting);
  }
  free(name);
}

/* False if the contender has no such setting. */
static bool add_setting(Contender *contender, const char *setting) {
  bool collects = contender->collector != NULL || contender->kind == CONTENDER_SYSTEM;
  if (is_variable(setting)) {
    words_add(&contender->settings, setting);
  } else if (collects && strncmp(setting, "divisor=", strlen("divisor=")) == 0) {
    const char *value = strchr(setting, '=') + 1;
    uint64_t divisor;
    if (!parse_count(value, &divisor) || divisor < 1 || divisor > LARGEST_DIVISOR) {
      usage_error("divisor needs a whole number from 1 to %d, not '%s'", LARGEST_DIVISOR, value);
    }
    add_assignment(contender, "GC_FREE_SPACE_DIVISOR", value);
  } else if (collects && strcmp(setting, "incremental") == 0) {
    add_assignment(contender, "GC_ENABLE_INCREMENTAL", "1");
  } else if (collects && strcmp(setting, "generational") == 0) {
    add_assignment(contender, "GC_ENABLE_INCREMENTAL", "1");
    add_assignment(contender, "GC_PAUSE_TIME_TARGET", "999999");
  } else if (contender->kind == CONTENDER_CROFT && is_option(setting)) {
    check_croft_option(setting);
    add_assignment(contender, "CROFT_OPTIONS", setting);
  } else if (contender->kind == CONTENDER_CROFT && options_set(setting, "on")) {
    add_assignment(contender, "CROFT_OPTIONS", setting);
  } else {
    return false;
  }
  return true;
}

static void add_settings(Contender *contender, char *settings) {
  bool in_variable = false;
  for (char *piece; (piece = strsep(&settings, ":")) != NULL;) {
    if (add_setting(contender, piece)) {
      in_variable = is_variable(piece);
    } else if (in_variable) {
      /* The colon belongs to the value, as in MALLOC_CONF=narenas:1. */
      char **last = &contender->settings.items[contender->settings.count - 1];
      char *longer = must_format("%s:%s", *last, piece);
      free(*last);
      *last = longer;
    } else {
      usage_error("%s has no setting '%s'", contender->base, piece);
    }
  }
}

static Contender parse_contender(const char *text, const char *const *models) {
  char *copy = must_copy(text), *settings = copy;
  char *what = strsep(&settings, ":");
  char *label = strchr(what, '=') != NULL ? strsep(&what, "=") : NULL;
  if (what[0] == '\0' || (label != NULL && label[0] == '\0')) {
    usage_error("--with needs NAME or NAME=PATH, not '%s'", text);
  }
  bool is_file = strchr(what, '/') != NULL || strstr(what, ".so") != NULL;
  Contender contender = is_file ? contender_from_file(what) : contender_named(what, models);
  free(contender.name);
  contender.name = text_line(label != NULL ? label : text);
  add_settings(&contender, settings);
  free(copy);
  return contender;
}

static bool is_taken(const Contenders *contenders, const char *name) {
  for (size_t i = 0; i < contenders->count; i++) {
    if (strcmp(contenders->items[i].name, name) == 0) {
      return true;
    }
  }
  return false;
}

static void add_contender(Contenders *contenders, const char *text, const char *const *models) {
  Contender contender = parse_contender(text, models);
  char *plain = must_copy(contender.name);
  for (unsigned number = 2; is_taken(contenders, contender.name); number++) {
    free(contender.name);
    contender.name = must_format("%s #%u", plain, number);
  }
  free(plain);
  *APPEND(contenders->items, contenders->count) = contender;
}

static void add_list(Contenders *contenders, const char *list, const char *const *models) {
  char *text = must_allocate(strlen(list) + 1, 1);
  do {
    char *end = text;
    for (list += strspn(list, " "); *list != ',' && *list != '\0'; list++) {
      list += list[0] == '\\' && list[1] == ',';
      *end++ = *list;
    }
    *end = '\0';
    add_contender(contenders, text, models);
  } while (*list++ != '\0');
  free(text);
}

Contenders contenders_parse(const Words *lists, const char *const *models) {
  Contenders contenders = {0};
  for (size_t i = 0; i < lists->count; i++) {
    add_list(&contenders, lists->items[i], models);
  }
  return contenders;
}
