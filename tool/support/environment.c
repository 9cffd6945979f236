#include "support/environment.h"

#include "support/memory.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Words environment_inherit(void) {
  Words environment = {.items = must_allocate(1, sizeof(char *))};
  words_add_all(&environment, environ);
  return environment;
}

Words environment_changes(const Words *environment) {
  Words own = environment_inherit();
  Words changes = {0};
  for (size_t i = 0; i < environment->count; i++) {
    if (!words_contain(&own, environment->items[i])) {
      words_add(&changes, environment->items[i]);
    }
  }
  words_free(&own);
  return changes;
}

static const char *value_if_named(const char *entry, const char *name) {
  size_t length = strlen(name);
  return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_get(const Words *environment, const char *name) {
  const char *value = NULL;
  for (size_t i = 0; value == NULL && i < environment->count; i++) {
    value = value_if_named(environment->items[i], name);
  }
  return value;
}

void environment_unset(Words *environment, const char *name) {
  for (size_t i = environment->count; i-- > 0;) {
    if (value_if_named(environment->items[i], name) != NULL) {
      words_remove(environment, i);
    }
  }
}

void environment_set(Words *environment, const char *name, const char *value) {
  char *entry = must_format("%s=%s", name, value);
  environment_unset(environment, name);
  words_add(environment, entry);
  free(entry);
}

static void set_joined(Words *environment, const char *name, const char *first,
                       const char *separator, const char *second) {
  first = first ? first : "";
  second = second ? second : "";
  char *value = must_format("%s%s%s", first, *first && *second ? separator : "", second);
  environment_set(environment, name, value);
  free(value);
}

void environment_prepend(Words *environment, const char *name, const char *folder) {
  if (strpbrk(folder, ":;") != NULL) {
    fail(EXIT_USAGE, "%s cannot hold %s: move it to a path without ':' or ';'", name, folder);
  }
  set_joined(environment, name, folder, ":", environment_get(environment, name));
}

void environment_preload(Words *environment, const char *library) {
  /* The loader cuts LD_PRELOAD at spaces, but not its search path. */
  if (strpbrk(library, " :") != NULL) {
    char *copy = must_copy(library);
    environment_prepend(environment, "LD_LIBRARY_PATH", dirname(copy));
    free(copy);
    const char *slash = strrchr(library, '/');
    library = slash ? slash + 1 : library;
  }
  if (strpbrk(library, " :") != NULL) {
    fail(EXIT_USAGE, "LD_PRELOAD cannot hold '%s': give it a name without spaces or ':'", library);
  }
  set_joined(environment, "LD_PRELOAD", library, ":", environment_get(environment, "LD_PRELOAD"));
}

void environment_add_croft_option(Words *environment, const char *setting) {
  set_joined(environment, "CROFT_OPTIONS", environment_get(environment, "CROFT_OPTIONS"), ",",
             setting);
}
