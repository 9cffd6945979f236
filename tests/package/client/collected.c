/* A user of libgc. It prints the file that the collector came from. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <gc.h>
#include <gc/gc_mark.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  GC_INIT();
  int *volatile kept = GC_NEW(int);
  *kept = 42;
  GC_gcollect();
  Dl_info library;
  if (*kept != 42 || GC_get_gc_no() == 0 || !dladdr(dlsym(RTLD_NEXT, "GC_malloc"), &library)) {
    return 1;
  }
  return puts(realpath(library.dli_fname, NULL)) < 0;
}
