/* Stands for a program's own copy of a collector, under a soname that is not libgc's. */

#include <stdlib.h>

void *GC_malloc(size_t size) {
  return calloc(1, size);
}

void GC_gcollect(void) {}
