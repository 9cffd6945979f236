/* Passes a block that is not Croft's to the next allocator. A library loaded with RTLD_DEEPBIND
   gets its blocks from the C library, and may hand them to the program. */
#include "alloc/api/foreign.h"
#include "os/message.h"

#include <dlfcn.h>
#include <errno.h>

static void *find_next(void **known, const char *call, const void *block) {
  void *function = load_relaxed(known);
  if (function == NULL) {
    function = dlsym(RTLD_NEXT, call);
    store_relaxed(known, function);
  }
  if (function == NULL) {
    fatal("%s(%p): invalid pointer: Croft did not allocate this, and there is no other allocator",
          call, block);
  }
  return function;
}

void foreign_free(void *block) {
  static void *known;
  int saved = errno;
  ((void (*)(void *))find_next(&known, "free", block))(block);
  errno = saved;
}

void *foreign_realloc(void *block, size_t request) {
  static void *known;
  return ((void *(*)(void *, size_t))find_next(&known, "realloc", block))(block, request);
}

size_t foreign_usable_size(const void *block) {
  static void *known;
  return ((size_t(*)(const void *))find_next(&known, "malloc_usable_size", block))(block);
}
