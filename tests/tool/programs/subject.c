/* Prints the files that provide its malloc and, if it is linked with a collector, its GC_malloc. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *GC_malloc(size_t size);
void GC_gcollect(void);

static void print_provider(const char *name, void *function) {
  Dl_info info;
  printf("%s: %s\n", name, dladdr(function, &info) ? info.dli_fname : "unknown");
}

int main(void) {
  free(malloc(100));
  print_provider("malloc", malloc);
#ifdef USES_GC
  for (int i = 0; i < 3; i++) {
    GC_malloc(100000);
    GC_gcollect();
  }
  print_provider("GC_malloc", GC_malloc);
#endif
  return 0;
}
