#include "cli/option.h"

#include "support/format.h"
#include "support/message.h"
#include "support/output.h"
#include "support/parse.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

char **option_choices(const Option *option) {
  if (option_value_is_optional(option)) {
    g_autofree char *inside = g_strndup(option->value + 2, strlen(option->value) - strlen("[=]"));
    return g_strsplit(inside, "|", 0);
  }
  return option->value != NULL && strchr(option->value, '|') ? g_strsplit(option->value, "|", 0)
                                                             : NULL;
}

static int find_choice(const Option *option, const char *value) {
  g_auto(GStrv) choices = option_choices(option);
  if (choices == NULL || value == NULL) {
    return -1;
  }
  for (int i = 0; choices[i] != NULL; i++) {
    if (g_str_equal(choices[i], value)) {
      return i;
    }
  }
  usage_error("--%s needs one of %s, not '%s'", option->name, g_strjoinv(", ", choices), value);
}

static bool is_in_range(const Option *option, uint64_t number) {
  return number >= option->least && number <= option->most;
}

static void set_number(const Option *option, const char *value) {
  if (option->count != NULL) {
    if (!parse_count(value, option->count) || !is_in_range(option, *option->count)) {
      usage_error("--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                  option->name, option->least, option->most, value);
    }
  } else if (option->size != NULL) {
    if (!parse_size(value, option->size) || !is_in_range(option, *option->size)) {
      usage_error("--%s needs a size from %s to %s, not '%s'", option->name,
                  format_bytes((double)option->least).text, format_bytes((double)option->most).text,
                  value);
    }
  } else if (!parse_duration(value, option->seconds) ||
             (*option->seconds == 0 && !option->allows_zero)) {
    usage_error("--%s needs a length of time such as 500ms, 10s or 2m, not '%s'", option->name,
                value);
  }
}

void option_set(const Option *option, const char *value) {
  int choice = find_choice(option, value);
  if (option->parse != NULL) {
    option->parse(option, value);
  } else if (option->flag != NULL) {
    *option->flag = true;
  } else if (option->choice != NULL) {
    *option->choice = choice;
  } else if (option->text != NULL) {
    *option->text = value;
  } else if (option->output != NULL) {
    if (value[0] == '-' && value[1] != '\0') {
      usage_error("a file name is missing before '%s' (for a file of that name, write ./%s)", value,
                  value);
    }
    *option->output = value;
  } else {
    set_number(option, value);
  }
}
