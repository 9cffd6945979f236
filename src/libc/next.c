/* Passes a block that is not Croft's to the allocator that Croft hides. The program may have one
   from a call that Croft does not stand in for, or from before Croft was loaded. A shifted block
   comes here too. */
#include "libc/next.h"

#include "alloc/api/foreign.h"
#include "libc/abi.h"
#include "libc/peers/shifted.h"
#include "os/message.h"
#include "os/redirect.h"

#include <errno.h>

/* Anyone, atomically. */
static struct { void *free, *realloc, *malloc_usable_size; } known;

void next_save_originals(void) {
  (void)ORIGINAL(known, free);
  (void)ORIGINAL(known, realloc);
  (void)ORIGINAL(known, malloc_usable_size);
}

static void require_next(const char *call, const void *block) {
  if (ORIGINAL(known, free) == NULL) {
    fatal("%s(%p): invalid pointer: Croft did not allocate this, and there is no other allocator",
          call, block);
  }
}

bool foreign_is_inside(const void *pointer) {
  return shifted_base(pointer) != NULL;
}

void foreign_free(void *block) {
  if (foreign_is_inside(block)) {
    shifted_free(block);
    return;
  }
  int saved = errno;
  require_next("free", block);
  ORIGINAL(known, free)(block);
  errno = saved;
}

void *foreign_realloc(void *block, size_t request) {
  if (foreign_is_inside(block)) {
    return shifted_resize(block, request);
  }
  require_next("realloc", block);
  return ORIGINAL(known, realloc)(block, request);
}

size_t foreign_usable_size(const void *block) {
  if (foreign_is_inside(block)) {
    return shifted_usable_size(block);
  }
  require_next("malloc_usable_size", block);
  return ORIGINAL(known, malloc_usable_size)((void *)block);
}
