/* Passes a block that is not Croft's to the allocator that Croft hides. The program may have one
   from a call that Croft does not stand in for, or from before Croft was loaded. */
#include "libc/next.h"

#include "alloc/api/foreign.h"
#include "os/message.h"
#include "os/redirect.h"

#include <errno.h>

/* Anyone, atomically. */
static struct { void *free, *realloc, *malloc_usable_size; } known;

#define ORIGINAL(name) &known.name, #name

void next_save_originals(void) {
  redirect_original(ORIGINAL(free));
  redirect_original(ORIGINAL(realloc));
  redirect_original(ORIGINAL(malloc_usable_size));
}

static void *find_next(void **place, const char *call, const void *block) {
  void *function = redirect_original(place, call);
  if (function == NULL) {
    fatal("%s(%p): invalid pointer: Croft did not allocate this, and there is no other allocator",
          call, block);
  }
  return function;
}

void foreign_free(void *block) {
  int saved = errno;
  ((void (*)(void *))find_next(ORIGINAL(free), block))(block);
  errno = saved;
}

void *foreign_realloc(void *block, size_t request) {
  return ((void *(*)(void *, size_t))find_next(ORIGINAL(realloc), block))(block, request);
}

size_t foreign_usable_size(const void *block) {
  return ((size_t(*)(const void *))find_next(ORIGINAL(malloc_usable_size), block))(block);
}
