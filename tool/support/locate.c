#include "support/locate.h"

#include "support/memory.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *expected_path(const char *name) {
  char *self = realpath("/proc/self/exe", NULL);
  if (self == NULL) {
    fail(EXIT_FAILURE, "cannot find Croft's files without /proc/self/exe: %s", strerror(errno));
  }
  const char *prefix = dirname(dirname(self));
  char *path = must_format("%s/lib/%s", strcmp(prefix, "/") == 0 ? "" : prefix, name);
  free(self);
  return path;
}

char *locate_library(const char *name) {
  char *path = expected_path(name);
  if (access(path, R_OK) != 0) {
    free(path);
    return NULL;
  }
  return path;
}

char *must_locate_library(const char *name) {
  char *path = expected_path(name);
  if (access(path, R_OK) != 0) {
    fail(EXIT_FAILURE, "cannot read %s: %s (is Croft fully built or installed?)", path,
         strerror(errno));
  }
  return path;
}
