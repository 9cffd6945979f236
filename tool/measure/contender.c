#include "measure/contender.h"

#include "measure/run_stats.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/message.h"
#include "support/names.h"
#include "support/text.h"
#include "symbols/elf_file.h"
#include "symbols/program.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct BuiltInContender {
  const char *name;
  DefaultList group;
  ContenderKind kind;
  Takeover takeover;
  const char *soname, *preferred_soname; /* the second may be NULL */
  const char *package;                   /* Debian's */
} BuiltInContender;

static const BuiltInContender known[] = {
    {"system", LIST_ALLOCATORS, .kind = CONTENDER_SYSTEM},
    {"glibc", LIST_NONE, .kind = CONTENDER_GLIBC},
    {"croft", LIST_ALLOCATORS, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_BOTH},
    {"jemalloc", LIST_ALLOCATORS, CONTENDER_LIBRARY, .soname = "libjemalloc.so.2",
     .package = "libjemalloc2"},
    {"mimalloc", LIST_ALLOCATORS, CONTENDER_LIBRARY, .soname = "libmimalloc.so.2",
     .preferred_soname = "libmimalloc.so.3", .package = "libmimalloc2.0"},
    {"tcmalloc", LIST_ALLOCATORS, CONTENDER_LIBRARY, .soname = "libtcmalloc.so.4",
     .preferred_soname = "libtcmalloc_minimal.so.4", .package = "libtcmalloc-minimal4"},
    {"tbb", LIST_ALLOCATORS, CONTENDER_LIBRARY, .soname = "libtbbmalloc_proxy.so.2",
     .package = "libtbbmalloc2"},
    {"libgc", LIST_COLLECTORS, CONTENDER_LIBRARY, .soname = "libgc.so.1", .package = "libgc1"},
    {"croft-gc", LIST_COLLECTORS, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_GC},
    {"croft-malloc", LIST_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_MALLOC},
    {"collect", LIST_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_COLLECT},
    {"collect-only", LIST_NONE, .kind = CONTENDER_CROFT, .takeover = TAKEOVER_COLLECT_ONLY},
};

const Contender system_contender = {.name = "system", .base = "system", .kind = CONTENDER_SYSTEM};

static char *find_in(const char *folder, const char *soname) {
  g_autofree char *real = realpath(folder, NULL);
  /* Under `croft run`, Croft's own libgc.so.1 is on the search path. */
  if (real == NULL || g_str_equal(basename(real), "croft")) {
    return NULL;
  }
  g_autofree char *path = g_build_filename(real, soname, NULL);
  return access(path, R_OK) == 0 ? g_steal_pointer(&path) : NULL;
}

/* Looks where the loader would. Returns an absolute path, or NULL. */
static char *library_find(const char *soname) {
  void *self = dlopen(NULL, RTLD_LAZY);
  Dl_serinfo sizes;
  dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes);
  g_autofree Dl_serinfo *search = g_malloc0(MAX(sizes.dls_size, sizeof sizes));
  *search = sizes;
  dlinfo(self, RTLD_DI_SERINFO, search);
  const Dl_serpath *folders = search->dls_serpath;
  char *found = NULL;
  for (unsigned i = 0; found == NULL && i < sizes.dls_cnt; i++) {
    found = find_in(folders[i].dls_name, soname);
  }
  /* The loader knows these only through its cache. */
  found = found != NULL ? found : find_in("/usr/local/lib", soname);
  return found != NULL ? found : find_in("/usr/local/lib64", soname);
}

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

/* Returns the name of a library that is missing, or NULL. */
static const char *find_known(const BuiltInContender *entry, Contender *contender) {
  *contender = (Contender){entry->name, entry->name, entry->kind, .takeover = entry->takeover};
  if (entry->kind != CONTENDER_LIBRARY) {
    return entry->kind == CONTENDER_CROFT ? find_croft(contender) : NULL;
  }
  const char **path =
      entry->group == LIST_COLLECTORS ? &contender->collector : &contender->allocator;
  *path = entry->preferred_soname != NULL ? library_find(entry->preferred_soname) : NULL;
  *path = *path != NULL ? *path : library_find(entry->soname);
  return *path != NULL ? NULL : entry->soname;
}

GArray *contenders_installed(DefaultList list) {
  GArray *contenders = g_array_new(FALSE, FALSE, sizeof(Contender));
  for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
    Contender contender;
    if (known[i].group == list && find_known(&known[i], &contender) == NULL) {
      g_array_append_val(contenders, contender);
    }
  }
  return contenders;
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
  g_autoptr(GString) names = g_string_new(NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
    if (strcasecmp(name, known[i].name) == 0) {
      return must_find_known(&known[i]);
    }
    g_string_append_printf(names, "%s, ", known[i].name);
  }
  for (; models != NULL && *models != NULL; models++) {
    if (g_str_equal(name, *models)) {
      return (Contender){*models, *models, .kind = CONTENDER_MODEL};
    }
    g_string_append_printf(names, "%s, ", *models);
  }
  usage_error("unknown contender '%s'; choose from %sor give NAME=PATH", name, names->str);
}

Contender contender_from_file(const char *path) {
  char *file = realpath(path, NULL);
  int error = errno;
  if (file == NULL && (strchr(path, '/') != NULL || (file = library_find(path)) == NULL)) {
    fail(EXIT_USAGE, "cannot use '%s' as a contender: %s", path, strerror(error));
  }
  ElfFile library = elf_file_open(file);
  if (!elf_file_is_shared(&library)) {
    fail(EXIT_USAGE, "cannot use '%s' as a contender: it is not a shared library", path);
  }
  bool collects = elf_file_find_symbol(&library, "GC_malloc", true) != 0;
  /* One that defines neither may still bring in an allocator. Its first run will show. */
  bool allocates = elf_file_find_symbol(&library, "malloc", true) != 0 || !collects;
  elf_file_close(&library);
  const char *name = text_line(path);
  return (Contender){name, name, CONTENDER_LIBRARY, .allocator = allocates ? file : NULL,
                     .collector = collects ? file : NULL};
}

Contender contender_part(const Contender *contender, Takeover part) {
  Contender result = *contender;
  if (result.kind == CONTENDER_CROFT && result.takeover == TAKEOVER_BOTH) {
    result.takeover = part;
    *(part == TAKEOVER_GC ? &result.allocator : &result.collector) = NULL;
  }
  return result;
}

static void apply_all_but_croft(const Contender *contender, GStrv *environment) {
  for (char **setting = contender->settings; setting != NULL && *setting != NULL; setting++) {
    environment_assign(environment, *setting);
  }
  if (contender->kind == CONTENDER_LIBRARY) {
    environment_preload(environment,
                        contender->allocator != NULL ? contender->allocator : contender->collector);
  }
}

void contender_apply(const Contender *contender, const char *path, GStrv *environment) {
  apply_all_but_croft(contender, environment);
  if (contender->kind == CONTENDER_CROFT) {
    takeover_apply(contender->takeover, path, environment);
  }
}

/* "croft" if PATH leads to this very command, or else its full path. */
static char *own_name(void) {
  g_autofree char *found = program_find("croft");
  FileId self = identify_file("/proc/self/exe");
  FileId other = identify_file(found != NULL ? found : "");
  g_autofree char *path = same_file(&self, &other) ? NULL : realpath("/proc/self/exe", NULL);
  return shell_quote(path != NULL ? path : "croft");
}

char *contender_prefix(const Contender *contender) {
  if (contender->kind == CONTENDER_MODEL) {
    return NULL;
  }
  g_auto(GStrv) environment = g_get_environ();
  apply_all_but_croft(contender, &environment);
  g_autoptr(GPtrArray) changes = environment_changes(environment);
  GString *prefix = g_string_new(NULL);
  for (guint i = 0; i < changes->len; i++) {
    g_auto(GStrv) sides = g_strsplit(changes->pdata[i], "=", 2);
    g_autofree char *quoted = shell_quote(sides[1]);
    g_string_append_printf(prefix, "%s=%s ", sides[0], quoted);
  }
  if (contender->kind == CONTENDER_CROFT) {
    g_autofree char *croft = own_name();
    g_string_append_printf(prefix, "%s run%s -- ", croft, takeover_options(contender->takeover));
  }
  return g_string_free(prefix, FALSE);
}
