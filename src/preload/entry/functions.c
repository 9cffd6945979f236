#include "preload/entry/functions.h"

#include "preload/entry/heaps.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

static COLD void *refuse(int error) {
  errno = error;
  return NULL;
}

EXPORT void *malloc(size_t size) {
  return hook_allocate(size, ROUTINE_MALLOC);
}

EXPORT void *calloc(size_t count, size_t size) {
  size_t total;
  return __builtin_mul_overflow(count, size, &total) ? refuse(ENOMEM) : hook_allocate_zeroed(total);
}

/* Anyone sets it, once. */
static bool free_was_called;

EXPORT void free(void *block) {
  if (likely(block != NULL)) {
    entry_release(block, FAMILY_MALLOC);
  } else if (unlikely(!load_relaxed(&free_was_called))) {
    store_relaxed(&free_was_called, true);
  }
}

bool entry_serves_program(void) {
  void (*programs_free)(void *) = dlsym(RTLD_DEFAULT, "free");
  programs_free(NULL);
  return load_relaxed(&free_was_called);
}

EXPORT void *realloc(void *block, size_t size) {
  if (block == NULL) {
    return hook_allocate(size, ROUTINE_REALLOC);
  }
  if (unlikely(size == 0)) {
    entry_release(block, FAMILY_MALLOC);
    return NULL;
  }
  return entry_resize(block, size);
}

/* An alignment that is no power of two is rounded up, as glibc does. */
static void *allocate_aligned(size_t alignment, size_t size, Routine routine) {
  if (alignment > SIZE_MAX / 2 + 1) {
    return refuse(EINVAL);
  }
  alignment = (size_t)2 << highest_bit(max_size(alignment, sizeof(void *)) - 1);
  return hook_allocate_aligned(size, alignment, routine);
}

EXPORT void *memalign(size_t alignment, size_t size) {
  return allocate_aligned(alignment, size, ROUTINE_MEMALIGN);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
  return allocate_aligned(alignment, size, ROUTINE_ALIGNED_ALLOC);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
  if (!is_power_of_two(alignment) || alignment < sizeof(void *)) {
    return EINVAL;
  }
  void *block = hook_allocate_aligned(size, alignment, ROUTINE_POSIX_MEMALIGN);
  if (block == NULL) {
    return ENOMEM;
  }
  *result = block;
  return 0;
}

EXPORT void *valloc(size_t size) {
  return allocate_aligned((size_t)getpagesize(), size, ROUTINE_VALLOC);
}

EXPORT void *pvalloc(size_t size) {
  size_t page = (size_t)getpagesize();
  return size > SIZE_MAX - page ? refuse(ENOMEM)
                                : allocate_aligned(page, align_up(size, page), ROUTINE_PVALLOC);
}

EXPORT size_t malloc_usable_size(void *block) {
  return block == NULL ? 0 : entry_usable_size(block);
}

/* Further names for `free`, by their symbols. The size that some are given goes unused. */
#define ALSO_FREE(name)                                                                            \
  EXPORT __attribute__((alias("free"), nothrow, leaf)) void also_##name(void *block) __asm__(#name)
ALSO_FREE(cfree);
ALSO_FREE(free_sized);
ALSO_FREE(free_aligned_sized);
