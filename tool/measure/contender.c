#include "measure/contender.h"

#include "measure/library.h"
#include "measure/run_stats.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/memory.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Which lists a contender is in when the user names none. */
typedef enum DefaultList { GROUP_NONE, GROUP_ALLOCATORS, GROUP_COLLECTORS } DefaultList;

typedef struct BuiltInContender {
  const char *name;
  DefaultList group;
  ContenderKind kind;
  Takeover takeover;
  const char *sonames; /* the preferred first */
  const char *package; /* Debian's */
} BuiltInContender;

static const BuiltInContender known[] = {
    {"system", GROUP_ALLOCATORS, .kind = CONTENDER_SYSTEM},
    {"glibc", GROUP_NONE, .kind = CONTENDER_GLIBC},
    {"croft", GROUP_ALLOCATORS, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_BOTH},
    {"jemalloc", GROUP_ALLOCATORS, CONTENDER_LIBRARY, .sonames = "libjemalloc.so.2",
     .package = "libjemalloc2"},
    {"mimalloc", GROUP_ALLOCATORS, CONTENDER_LIBRARY,
     .sonames = "libmimalloc.so.3 libmimalloc.so.2", .package = "libmimalloc2.0"},
    {"tcmalloc", GROUP_ALLOCATORS, CONTENDER_LIBRARY,
     .sonames = "libtcmalloc_minimal.so.4 libtcmalloc.so.4", .package = "libtcmalloc-minimal4"},
    {"tbb", GROUP_ALLOCATORS, CONTENDER_LIBRARY, .sonames = "libtbbmalloc_proxy.so.2",
     .package = "libtbbmalloc2"},
    {"libgc", GROUP_COLLECTORS, CONTENDER_LIBRARY, .sonames = "libgc.so.1", .package = "libgc1"},
    {"croft-gc", GROUP_COLLECTORS, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_GC},
    {"croft-malloc", GROUP_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_MALLOC},
    {"collect", GROUP_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_COLLECT},
    {"collect-only", GROUP_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_COLLECT_ONLY},
};

const Contender system_contender = {.name = "system", .base = "system", .kind = CONTENDER_SYSTEM};

/* Returns the name of a library that is missing, or NULL. */
static const char *find_croft(Contender *contender) {
  static const struct {
    const char *allocator, *collector;
  } files[] = {[TAKEOVER_BOTH] = {ALLOCATOR_LIBRARY, COLLECTOR_LIBRARY},
               [TAKEOVER_MALLOC] = {ALLOCATOR_LIBRARY, NULL},
               [TAKEOVER_GC] = {NULL, COLLECTOR_LIBRARY},
               [TAKEOVER_COLLECT] = {COLLECT_LIBRARY, COLLECT_LIBRARY},
               [TAKEOVER_COLLECT_ONLY] = {COLLECT_LIBRARY, COLLECT_LIBRARY}};
  const char *allocator = files[contender->takeover].allocator;
  const char *collector = files[contender->takeover].collector;
  if (allocator != NULL && (contender->allocator = locate_library(allocator)) == NULL) {
    return allocator;
  }
  if (collector != NULL && (contender->collector = locate_library(collector)) == NULL) {
    return contender->takeover == TAKEOVER_BOTH ? NULL : collector;
  }
  return NULL;
}

static char *find_any(const char *sonames) {
  Words names = words_split(sonames, " ");
  char *path = NULL;
  for (size_t i = 0; path == NULL && i < names.count; i++) {
    path = library_find(names.items[i]);
  }
  words_free(&names);
  return path;
}

/* Returns the name of a library that is missing, or NULL. */
static const char *find_known(const BuiltInContender *entry, Contender *contender) {
  *contender = (Contender){.name = must_copy(entry->name),
                           .base = must_copy(entry->name),
                           .kind = entry->kind,
                           .takeover = entry->takeover};
  if (entry->kind == CONTENDER_CROFT) {
    return find_croft(contender);
  }
  if (entry->kind == CONTENDER_LIBRARY) {
    char *path = find_any(entry->sonames);
    *(entry->group == GROUP_COLLECTORS ? &contender->collector : &contender->allocator) = path;
    const char *space = strrchr(entry->sonames, ' ');
    return path != NULL ? NULL : space != NULL ? space + 1 : entry->sonames;
  }
  return NULL;
}

static Contenders installed(DefaultList group) {
  Contenders contenders = {0};
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    Contender contender;
    if (known[i].group == group && find_known(&known[i], &contender) == NULL) {
      *APPEND(contenders.items, contenders.count) = contender;
    }
  }
  return contenders;
}

Contenders contenders_installed(void) {
  return installed(GROUP_ALLOCATORS);
}

Contenders contenders_installed_collectors(void) {
  return installed(GROUP_COLLECTORS);
}

static Contender must_find_known(const BuiltInContender *entry) {
  Contender contender;
  const char *missing = find_known(entry, &contender);
  if (missing != NULL && entry->package != NULL) {
    fail(EXIT_USAGE, "%s needs %s, which is not installed (on Debian: apt install %s)", entry->name,
         missing, entry->package);
  }
  if (missing != NULL) {
    fail(EXIT_USAGE, "%s needs lib/%s (is Croft fully built or installed?)", entry->name, missing);
  }
  return contender;
}

Contender contender_named(const char *name, const char *const *models) {
  Words names = {0};
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    if (strcasecmp(name, known[i].name) == 0) {
      words_free(&names);
      return must_find_known(&known[i]);
    }
    words_add(&names, known[i].name);
  }
  for (; models != NULL && *models != NULL; models++) {
    if (strcmp(name, *models) == 0) {
      words_free(&names);
      return (Contender){.name = must_copy(name), .base = must_copy(name), .kind = CONTENDER_MODEL};
    }
    words_add(&names, *models);
  }
  usage_error("unknown contender '%s'; choose from %s, or give NAME=PATH", name,
              words_join(&names, ", "));
}

Contender contender_from_file(const char *path) {
  char *file = realpath(path, NULL);
  int error = errno;
  if (file == NULL && (strchr(path, '/') != NULL || (file = library_find(path)) == NULL)) {
    fail(EXIT_USAGE, "cannot use '%s' as a contender: %s", path, strerror(error));
  }
  LibraryExports exports = library_exports(file);
  if (!exports.is_library) {
    fail(EXIT_USAGE, "cannot use '%s' as a contender: it is not a shared library", path);
  }
  /* One that defines neither may still bring in an allocator. Its first run will show. */
  return (Contender){.name = must_copy(path),
                     .base = must_copy(path),
                     .kind = CONTENDER_LIBRARY,
                     .allocator = exports.allocator || !exports.collector ? file : NULL,
                     .collector = exports.collector ? file : NULL};
}

Contender contender_part(const Contender *contender, Takeover part) {
  Contender result = *contender;
  if (result.kind == CONTENDER_CROFT && result.takeover == TAKEOVER_BOTH) {
    result.takeover = part;
    *(part == TAKEOVER_GC ? &result.allocator : &result.collector) = NULL;
  }
  return result;
}

static void apply_settings(const Contender *contender, Words *environment) {
  for (size_t i = 0; i < contender->settings.count; i++) {
    char *name = must_copy(contender->settings.items[i]), *value = name;
    strsep(&value, "=");
    if (strcmp(name, "CROFT_OPTIONS") == 0) {
      environment_add_croft_option(environment, value);
    } else {
      environment_set(environment, name, value);
    }
    free(name);
  }
}

static void apply_all_but_croft(const Contender *contender, Words *environment) {
  apply_settings(contender, environment);
  if (contender->kind == CONTENDER_LIBRARY) {
    environment_preload(environment,
                        contender->allocator != NULL ? contender->allocator : contender->collector);
  }
}

void contender_apply(const Contender *contender, const char *path, Words *environment) {
  apply_all_but_croft(contender, environment);
  if (contender->kind == CONTENDER_CROFT) {
    takeover_apply(contender->takeover, path, environment);
  }
}

/* "croft" if PATH leads to this very command, or else its full path. */
static char *own_name(void) {
  char *found = program_find("croft");
  FileId self = identify_file("/proc/self/exe");
  FileId other = identify_file(found != NULL ? found : "");
  char *path = same_file(&self, &other) ? NULL : realpath("/proc/self/exe", NULL);
  char *name = shell_quote(path != NULL ? path : "croft");
  free(path);
  free(found);
  return name;
}

char *contender_prefix(const Contender *contender) {
  if (contender->kind == CONTENDER_MODEL) {
    return NULL;
  }
  Words environment = environment_inherit();
  apply_all_but_croft(contender, &environment);
  Words parts = environment_changes(&environment);
  for (size_t i = 0; i < parts.count; i++) {
    char *name = parts.items[i], *value = name;
    strsep(&value, "=");
    char *quoted = shell_quote(value);
    parts.items[i] = must_format("%s=%s ", name, quoted);
    free(quoted);
    free(name);
  }
  if (contender->kind == CONTENDER_CROFT) {
    char *croft = own_name();
    words_add_all(&parts, (char *[]){croft, " run", NULL});
    words_add(&parts, takeover_options(contender->takeover));
    words_add(&parts, " -- ");
    free(croft);
  }
  char *prefix = words_join(&parts, "");
  words_free(&parts);
  words_free(&environment);
  return prefix;
}
