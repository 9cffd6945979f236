#include "preload/entry/next.h"

#include <dlfcn.h>
#include <errno.h>

/* Before glibc 2.34 dlsym itself allocates, and copes with a refusal. Returns false for that call.
 */
static COLD bool look_up(void) {
  static __thread volatile bool looking;
  if (looking) {
    return false;
  }
  looking = true;
  int saved_errno = errno;
  NextAllocator found = {
      .malloc = dlsym(RTLD_NEXT, "malloc"),
      .calloc = dlsym(RTLD_NEXT, "calloc"),
      .realloc = dlsym(RTLD_NEXT, "realloc"),
      .memalign = dlsym(RTLD_NEXT, "memalign"),
      .free = dlsym(RTLD_NEXT, "free"),
      .usable_size = dlsym(RTLD_NEXT, "malloc_usable_size"),
  };
  next_allocator = found; /* threads that race here store the same words */
  errno = saved_errno;
  looking = false;
  return true;
}

static void *first_malloc(size_t size) {
  return look_up() ? next_allocator.malloc(size) : NULL;
}

static void *first_calloc(size_t count, size_t size) {
  return look_up() ? next_allocator.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size) {
  return look_up() ? next_allocator.realloc(block, size) : NULL;
}

static void *first_memalign(size_t alignment, size_t size) {
  return look_up() ? next_allocator.memalign(alignment, size) : NULL;
}

static void first_free(void *block) {
  if (look_up()) {
    next_allocator.free(block);
  }
}

static size_t first_usable_size(void *block) {
  return look_up() ? next_allocator.usable_size(block) : 0;
}

NextAllocator next_allocator = {first_malloc,   first_calloc, first_realloc,
                                first_memalign, first_free,   first_usable_size};
