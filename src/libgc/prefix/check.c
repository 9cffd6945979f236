/* Linked into a client of the prefix folder. Without a run path such a program would load the
   system's libgc.so.1, and nobody would know. */
#include "os/base.h"

#include <stdio.h>

/* Weak, so that they neither keep a library linked nor stop the program from starting. */
EXPORT __attribute__((weak)) void GC_init(void);
EXPORT __attribute__((weak)) const char *GC_croft_version(void);

void croft_check_collector(void);

__attribute__((constructor)) void croft_check_collector(void) {
  if (GC_init != NULL && GC_croft_version == NULL) {
    fputs("croft: this program was linked with Croft's collector, but has loaded another "
          "libgc.so.1; name Croft's lib/croft folder in LD_LIBRARY_PATH, or with -Wl,-rpath\n",
          stderr);
  }
}
