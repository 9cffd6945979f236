#include "support/environment.h"

#include "support/message.h"

#include <string.h>
#include <unistd.h>

void environment_set(GStrv *environment, const char *name, const char *value) {
  /* A name can be there twice, and then the loader heeds the last. */
  *environment = g_environ_setenv(g_environ_unsetenv(*environment, name), name, value, TRUE);
}

GPtrArray *environment_changes(GStrv environment) {
  GPtrArray *changes = g_ptr_array_new();
  for (; *environment != NULL; environment++) {
    if (!g_strv_contains((const char *const *)environ, *environment)) {
      g_ptr_array_add(changes, *environment);
    }
  }
  return changes;
}

static void set_joined(GStrv *environment, const char *name, const char *first,
                       const char *separator, const char *second) {
  first = first ? first : "";
  second = second ? second : "";
  g_autofree char *value = g_strconcat(first, *first && *second ? separator : "", second, NULL);
  environment_set(environment, name, value);
}

void environment_prepend(GStrv *environment, const char *name, const char *folder) {
  if (strpbrk(folder, ":;") != NULL) {
    fail(EXIT_USAGE, "%s cannot hold %s: move it to a path without ':' or ';'", name, folder);
  }
  set_joined(environment, name, folder, ":", g_environ_getenv(*environment, name));
}

void environment_preload(GStrv *environment, const char *library) {
  /* The loader cuts LD_PRELOAD at spaces, but not its search path. */
  if (strpbrk(library, " :") != NULL) {
    g_autofree char *folder = g_path_get_dirname(library);
    environment_prepend(environment, "LD_LIBRARY_PATH", folder);
    library = basename(library);
  }
  if (strpbrk(library, " :") != NULL) {
    fail(EXIT_USAGE, "LD_PRELOAD cannot hold '%s': give it a name without spaces or ':'", library);
  }
  set_joined(environment, "LD_PRELOAD", library, ":", g_environ_getenv(*environment, "LD_PRELOAD"));
}

void environment_add_croft_option(GStrv *environment, const char *setting) {
  set_joined(environment, "CROFT_OPTIONS", g_environ_getenv(*environment, "CROFT_OPTIONS"), ",",
             setting);
}

void environment_assign(GStrv *environment, const char *assignment) {
  g_auto(GStrv) sides = g_strsplit(assignment, "=", 2);
  if (g_str_equal(sides[0], "CROFT_OPTIONS")) {
    environment_add_croft_option(environment, sides[1]);
  } else {
    environment_set(environment, sides[0], sides[1]);
  }
}
