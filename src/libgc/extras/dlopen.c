/* GC_dlopen, apart from the rest so that only its callers link dlopen. */
#include <dlfcn.h>
#include <gc/gc.h>

/* Not every C library keeps its list of libraries still during a collection. */
void *GC_dlopen(const char *path, int mode) {
  GC_disable();
  void *library = dlopen(path, mode);
  GC_enable();
  return library;
}
