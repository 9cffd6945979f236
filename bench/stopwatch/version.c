#include "stopwatch/version.h"

#include <dlfcn.h>
#include <stdio.h>

void print_preloaded_version(void) {
  const char *(*croft)(void) = dlsym(RTLD_DEFAULT, "croft_version");
  int (*jemalloc)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
  int (*mimalloc)(void) = dlsym(RTLD_DEFAULT, "mi_version");
  const char *(*tcmalloc)(int *, int *, const char **) = dlsym(RTLD_DEFAULT, "tc_version");
  unsigned (*libgc)(void) = dlsym(RTLD_DEFAULT, "GC_get_version");

  const char *text;
  size_t size = sizeof text;
  if (croft != NULL) {
    printf("croft %s", croft()); /* it has mallctl too */
  } else if (jemalloc != NULL && jemalloc("version", &text, &size, NULL, 0) == 0) {
    fputs(text, stdout);
  } else if (mimalloc != NULL) {
    printf("%d", mimalloc()); /* as it is: the meaning of the digits has changed over time */
  } else if (tcmalloc != NULL) {
    fputs(tcmalloc(NULL, NULL, NULL), stdout);
  } else if (libgc != NULL) {
    printf("%u.%u.%u", libgc() >> 16, libgc() >> 8 & 0xff, libgc() & 0xff);
  }
}
