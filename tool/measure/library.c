#include "measure/library.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/locate.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *find_in(const char *folder, const char *soname) {
  g_autofree char *real = realpath(folder, NULL);
  /* Under `croft run`, Croft's own libgc.so.1 is on the search path. */
  if (real == NULL || g_str_equal(basename(real), "croft")) {
    return NULL;
  }
  g_autofree char *path = g_build_filename(real, soname, NULL);
  return access(path, R_OK) == 0 ? g_steal_pointer(&path) : NULL;
}

char *library_find(const char *soname) {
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

char *library_version(const char *path) {
  g_auto(GStrv) environment = NULL;
  environment_preload(&environment, path);
  const char *argv[] = {must_locate_library("croft/croft-stopwatch"), "--library-version", NULL};
  g_autofree char *version = child_output((char **)argv, environment, NULL);
  g_autofree char *file = realpath(path, NULL);
  return version[0] != '\0' ? g_steal_pointer(&version)
                            : g_strconcat("file ", basename(file != NULL ? file : path), NULL);
}
