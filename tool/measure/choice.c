/* The language of --with:
 *
 *     LIST      = CONTENDER,CONTENDER...           \, is a comma within a contender
 *     CONTENDER = [LABEL=]WHAT:SETTING:SETTING...  WHAT is a known name, or the path of a library
 *     SETTING   = VARIABLE=VALUE | divisor=N | incremental | generational | croft_option[=VALUE] */

#include "measure/contender.h"

#include "os/options.h"
#include "support/environment.h"
#include "support/message.h"
#include "support/text.h"

#include <string.h>

/* Beyond this the collector runs at nearly every allocation. */
enum { LARGEST_DIVISOR = 1000 };

static bool is_variable(const char *setting) {
  return g_regex_match_simple("^[A-Z_][A-Z0-9_]*=", setting, G_REGEX_RAW, 0);
}

/* False if the contender has no such setting. Croft's are checked with the libraries' own parser,
 * which in a run would only warn, and unseen. */
static bool add_setting(Contender *contender, const char *setting) {
  bool collects = contender->collector != NULL || contender->kind == CONTENDER_SYSTEM;
  g_autofree char *name = g_strndup(setting, strcspn(setting, "="));
  const char *value = strchr(setting, '=') != NULL ? strchr(setting, '=') + 1 : NULL;
  if (is_variable(setting)) {
    environment_assign(&contender->settings, setting);
  } else if (collects && value != NULL && g_str_equal(name, "divisor")) {
    if (!g_ascii_string_to_unsigned(value, 10, 1, LARGEST_DIVISOR, NULL, NULL)) {
      usage_error("divisor needs a whole number from 1 to %d, not '%s'", LARGEST_DIVISOR, value);
    }
    environment_set(&contender->settings, "GC_FREE_SPACE_DIVISOR", value);
  } else if (collects && g_str_equal(setting, "incremental")) {
    environment_set(&contender->settings, "GC_ENABLE_INCREMENTAL", "1");
  } else if (collects && g_str_equal(setting, "generational")) {
    environment_set(&contender->settings, "GC_ENABLE_INCREMENTAL", "1");
    environment_set(&contender->settings, "GC_PAUSE_TIME_TARGET", "999999");
  } else if (contender->kind == CONTENDER_CROFT && options_set(name, value ? value : "on")) {
    environment_add_croft_option(&contender->settings, setting);
  } else if (contender->kind == CONTENDER_CROFT && value != NULL && g_ascii_islower(name[0])) {
    usage_error("'%s' is not a valid setting for Croft; see CROFT_OPTIONS in the manual", setting);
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
      char **last = &contender->settings[g_strv_length(contender->settings) - 1];
      g_autofree char *shorter = *last;
      *last = g_strconcat(shorter, ":", piece, NULL);
    } else {
      usage_error("%s has no setting '%s'", contender->base, piece);
    }
  }
}

static Contender parse_contender(const char *text, const char *const *models) {
  g_autofree char *copy = g_strdup(text);
  char *settings = copy, *what = strsep(&settings, ":");
  char *label = strchr(what, '=') != NULL ? strsep(&what, "=") : NULL;
  if (what[0] == '\0' || (label != NULL && label[0] == '\0')) {
    usage_error("--with needs NAME or NAME=PATH, not '%s'", text);
  }
  bool is_file = strchr(what, '/') != NULL || strstr(what, ".so") != NULL;
  Contender contender = is_file ? contender_from_file(what) : contender_named(what, models);
  contender.name = text_line(label != NULL ? label : text);
  add_settings(&contender, settings);
  return contender;
}

static bool is_taken(const GArray *contenders, const char *name) {
  for (guint i = 0; i < contenders->len; i++) {
    if (g_str_equal(g_array_index(contenders, Contender, i).name, name)) {
      return true;
    }
  }
  return false;
}

static void add_list(GArray *contenders, const char *list, const char *const *models) {
  do {
    g_autoptr(GString) text = g_string_new(NULL);
    for (list += strspn(list, " "); *list != ',' && *list != '\0'; list++) {
      list += g_str_has_prefix(list, "\\,");
      g_string_append_c(text, *list);
    }
    Contender contender = parse_contender(text->str, models);
    const char *plain = contender.name;
    for (unsigned number = 2; is_taken(contenders, contender.name); number++) {
      contender.name = g_strdup_printf("%s #%u", plain, number);
    }
    g_array_append_val(contenders, contender);
  } while (*list++ != '\0');
}

GArray *contenders_parse(const GPtrArray *lists, const char *const *models) {
  GArray *contenders = g_array_new(FALSE, FALSE, sizeof(Contender));
  for (guint i = 0; i < lists->len; i++) {
    add_list(contenders, lists->pdata[i], models);
  }
  return contenders;
}
