#include "support/locate.h"

#include "support/message.h"

#include <errno.h>
#include <glib.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *expected_path(const char *name) {
  g_autofree char *self = realpath("/proc/self/exe", NULL);
  if (self == NULL) {
    fail(EXIT_FAILURE, "cannot find Croft's files without /proc/self/exe: %s", strerror(errno));
  }
  g_autofree char *path = g_build_filename(dirname(dirname(self)), "lib", name, NULL);
  return g_intern_string(path);
}

const char *locate_library(const char *name) {
  const char *path = expected_path(name);
  return access(path, R_OK) == 0 ? path : NULL;
}

const char *must_locate_library(const char *name) {
  const char *path = locate_library(name);
  if (path == NULL) {
    const char *reason = strerror(errno);
    fail(EXIT_FAILURE, "cannot read %s: %s (is Croft fully built or installed?)",
         expected_path(name), reason);
  }
  return path;
}
