#include "measure/takeover.h"

#include "support/environment.h"
#include "support/locate.h"
#include "symbols/program.h"

#include <stdlib.h>
#include <string.h>

static void preload(GStrv *environment, const char *name) {
  environment_preload(environment, must_locate_library(name));
}

/* The search path reaches libgc's users among the program's plug-ins and children, and loads
 * nothing into the others. Only a preload beats DT_RPATH, but it would also override a private
 * copy of the collector, so it is kept for programs that need libgc or may well start one. */
static void use_collector(const char *path, bool surely_needed, GStrv *environment) {
  g_autofree char *folder = g_path_get_dirname(must_locate_library(COLLECTOR_LIBRARY));
  if (surely_needed || program_is_launcher(path) || program_needs_library(path, "libgc.so.1")) {
    /* From a path with spaces, a preload goes by its bare name, which the rpath must not find. */
    preload(environment, strchr(folder, ' ') != NULL ? "croft/libcroft-gc.so" : COLLECTOR_LIBRARY);
  }
  environment_prepend(environment, "LD_LIBRARY_PATH", folder);
}

void takeover_apply(Takeover takeover, const char *path, GStrv *environment) {
  /* The allocator is of use even where the collector was not built. */
  if (takeover == TAKEOVER_GC || (takeover == TAKEOVER_BOTH && locate_library(COLLECTOR_LIBRARY))) {
    use_collector(path, takeover == TAKEOVER_GC, environment);
  }
  if (takeover == TAKEOVER_BOTH || takeover == TAKEOVER_MALLOC) {
    preload(environment, ALLOCATOR_LIBRARY);
  }
  if (takeover == TAKEOVER_COLLECT || takeover == TAKEOVER_COLLECT_ONLY) {
    preload(environment, COLLECT_LIBRARY); /* it stands in for libgc too */
  }
  if (takeover == TAKEOVER_COLLECT_ONLY) {
    environment_set(environment, "CROFT_COLLECT", "only");
  } else if (takeover == TAKEOVER_COLLECT && getenv("CROFT_COLLECT") != NULL) {
    environment_set(environment, "CROFT_COLLECT", "");
  }
}

const char *takeover_options(Takeover takeover) {
  static const char *const options[] = {[TAKEOVER_BOTH] = "",
                                        [TAKEOVER_MALLOC] = " --only malloc",
                                        [TAKEOVER_GC] = " --only gc",
                                        [TAKEOVER_COLLECT] = " --collect",
                                        [TAKEOVER_COLLECT_ONLY] = " --collect=only"};
  return options[takeover];
}
