#include "os/options.h"

#include "os/message.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

Options options = {.cache = 3, .retain = OPTION_AUTO, .mmap_threshold = OPTION_AUTO};

typedef struct NamedValue {
  const char *text;
  size_t value;
} NamedValue;

typedef struct Syntax {
  const char *expected;
  const NamedValue
      *words;     /* ends at a NULL text; the first word for a value is its usual spelling */
  size_t largest; /* of a number, or zero where numbers are refused */
  bool has_units;
} Syntax;

static const NamedValue no_words[] = {{NULL, 0}};
static const NamedValue auto_word[] = {{"auto", OPTION_AUTO}, {NULL, 0}};
static const NamedValue flag_words[] = {{"on", 1}, {"off", 0},  {"1", 1},     {"0", 0}, {"yes", 1},
                                        {"no", 0}, {"true", 1}, {"false", 0}, {NULL, 0}};
static const NamedValue choice_words[] = {{"auto", CHOICE_AUTO}, {"on", CHOICE_ON},
                                          {"off", CHOICE_OFF},   {"1", CHOICE_ON},
                                          {"0", CHOICE_OFF},     {NULL, 0}};
static const NamedValue tracking_words[] = {{"auto", CHOICE_AUTO},
                                            {"on", CHOICE_ON},
                                            {"off", CHOICE_OFF},
                                            {"1", CHOICE_ON},
                                            {"0", CHOICE_OFF},
                                            {"protect", CHOICE_PROTECT},
                                            {NULL, 0}};

static const Syntax tracking = {"auto, on, off or protect", tracking_words, 0, false};
static const Syntax flag = {"on or off", flag_words, 0, false};
static const Syntax choice = {"auto, on or off", choice_words, 0, false};
static const Syntax percent = {"a number from 0 to 100", no_words, 100, false};
static const Syntax count = {"a whole number", no_words, PTRDIFF_MAX, false};
static const Syntax size = {"a size such as 64M", no_words, PTRDIFF_MAX, true};
static const Syntax size_or_auto = {"auto or a size such as 64M", auto_word, PTRDIFF_MAX, true};

typedef struct OptionEntry {
  const char *name;
  const Syntax *syntax;
  size_t *value;
} OptionEntry;

static const OptionEntry known[] = {
    {"cache", &percent, &options.cache},
    {"retain", &size_or_auto, &options.retain},
    {"huge", &choice, &options.huge},
    {"limit", &size, &options.limit},
    {"arenas", &count, &options.arenas},
    {"mmap_threshold", &size_or_auto, &options.mmap_threshold},
    {"guard", &flag, &options.guard},
    {"guard_interval", &size, &options.guard_interval},
    {"stats", &flag, &options.stats},
    {"background", &flag, &options.background},
    {"profile", &flag, &options.profile},
    {"gc_tracking", &tracking, &options.gc_tracking},
    {"gc_stress", &count, &options.gc_stress},
    {"gc_check", &flag, &options.gc_check},
};

typedef struct Substring {
  const char *start;
  const char *end;
} Substring;

static int span_length(Substring span) {
  return (int)(span.end - span.start);
}

static Substring span_of(const char *text) {
  return (Substring){text, text + strlen(text)};
}

static Substring trimmed(Substring span) {
  while (span.start < span.end && strchr(" \t\r", *span.start) != NULL) {
    span.start++;
  }
  while (span.start < span.end && strchr(" \t\r", span.end[-1]) != NULL) {
    span.end--;
  }
  return span;
}

/* Ignores case, without the locale. `word` is in lower case. */
static bool spells(Substring span, const char *word) {
  for (; span.start < span.end && *word != '\0'; span.start++, word++) {
    if ((*span.start >= 'A' && *span.start <= 'Z' ? *span.start + 32 : *span.start) != *word) {
      return false;
    }
  }
  return span.start == span.end && *word == '\0';
}

static bool parse_unit(Substring unit, size_t *factor) {
  static const char *const spellings[][3] = {{"", "b", "b"},
                                             {"k", "kb", "kib"},
                                             {"m", "mb", "mib"},
                                             {"g", "gb", "gib"},
                                             {"t", "tb", "tib"}};
  for (size_t power = 0; power < COUNT_OF(spellings); power++) {
    for (size_t i = 0; i < COUNT_OF(spellings[0]); i++) {
      if (spells(unit, spellings[power][i])) {
        *factor = (size_t)1 << (10 * power);
        return true;
      }
    }
  }
  return false;
}

static bool parse(const Syntax *syntax, Substring text, size_t *value) {
  for (const NamedValue *word = syntax->words; word->text != NULL; word++) {
    if (spells(text, word->text)) {
      *value = word->value;
      return true;
    }
  }
  size_t number = 0;
  size_t factor = 1;
  Substring rest = text;
  for (; rest.start < rest.end && *rest.start >= '0' && *rest.start <= '9'; rest.start++) {
    if (__builtin_mul_overflow(number, 10, &number) ||
        __builtin_add_overflow(number, *rest.start - '0', &number)) {
      return false;
    }
  }
  return syntax->largest != 0 && rest.start != text.start &&
         (syntax->has_units ? parse_unit(trimmed(rest), &factor) : rest.start == rest.end) &&
         !__builtin_mul_overflow(number, factor, value) && *value <= syntax->largest;
}

static const OptionEntry *find(Substring name) {
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    if (spells(name, known[i].name)) {
      return &known[i];
    }
  }
  return NULL;
}

static bool assign(const OptionEntry *option, Substring text) {
  size_t value = 0;
  if (option == NULL || !parse(option->syntax, text, &value)) {
    return false;
  }
  store_relaxed(option->value, value);
  return true;
}

static void apply_folder(Substring folder, bool warn) {
  static char copy[PATH_MAX];
  if (folder.start != folder.end && span_length(folder) < PATH_MAX) {
    text_format(copy, sizeof copy, "%.*s", span_length(folder), folder.start);
    options.recorder = copy;
  } else if (warn) {
    message("CROFT_OPTIONS: ignoring 'recorder': it needs a folder, as in recorder=/var/tmp");
  }
}

/* `setting` is NAME=VALUE, or a bare NAME for NAME=on. */
static void apply(Substring setting, bool warn) {
  const char *equals = memchr(setting.start, '=', (size_t)span_length(setting));
  Substring name = equals != NULL ? trimmed((Substring){setting.start, equals}) : setting;
  Substring value = equals != NULL ? trimmed((Substring){equals + 1, setting.end}) : span_of("on");
  if (spells(name, "recorder")) {
    apply_folder(equals != NULL ? value : span_of(""), warn);
    return;
  }
  const OptionEntry *option = find(name);
  if (assign(option, value) || !warn) {
    return;
  }
  if (option == NULL) {
    message("CROFT_OPTIONS: there is no option named '%.*s'; ignoring it", span_length(name),
            name.start);
  } else {
    message("CROFT_OPTIONS: ignoring '%.*s': the value must be %s", span_length(setting),
            setting.start, option->syntax->expected);
  }
}

static void apply_all(const char *text, bool warn) {
  while (*text != '\0') {
    const char *end = text + strcspn(text, ",\n");
    Substring setting = trimmed((Substring){text, end});
    if (setting.start != setting.end) {
      apply(setting, warn);
    }
    text = *end != '\0' ? end + 1 : end;
  }
}

__attribute__((weak)) void options_load_tunables(char **environment) {
  (void)environment;
}

static void load(char **environment, bool warn) {
  static const char prefix[] = "CROFT_OPTIONS=";
  static bool loaded;
  if (environment == NULL || __atomic_exchange_n(&loaded, true, __ATOMIC_RELAXED)) {
    return;
  }
  if (KEEPING_ERRNO(getauxval(AT_SECURE)) != 0) {
    return;
  }
  options_load_tunables(environment);
  for (; *environment != NULL; environment++) {
    if (strncmp(*environment, prefix, sizeof prefix - 1) == 0) {
      apply_all(*environment + sizeof prefix - 1, warn);
      return;
    }
  }
}

void options_load_from(char **environment) {
  load(environment, true);
}

extern const char *croft_version(void) __attribute__((weak, visibility("default")));

void options_load(void) {
  load(environ, croft_version == NULL);
}

bool options_set(const char *name, const char *value) {
  return assign(find(span_of(name)), trimmed(span_of(value)));
}

bool options_get(const char *name, char *value, size_t capacity) {
  if (spells(span_of(name), "recorder")) {
    const char *folder = options.recorder != NULL ? options.recorder : "";
    return text_format(value, capacity, "%s", folder) == strlen(folder);
  }
  const OptionEntry *option = find(span_of(name));
  if (option == NULL) {
    return false;
  }
  size_t current = load_relaxed(option->value);
  const NamedValue *word = option->syntax->words;
  while (word->text != NULL && word->value != current) {
    word++;
  }
  char number[24];
  text_format(number, sizeof number, "%zu", current);
  const char *text = word->text != NULL ? word->text : number;
  return text_format(value, capacity, "%s", text) == strlen(text);
}
