/* jemalloc's own allocation functions, in terms of the hooks. A program may mix them with malloc
 * and free. Flags that choose an arena or a cache are ignored. */
#include "libc/jemalloc.h"
#include "preload/entry/heaps.h"

#include <string.h>

enum { FLAG_ALIGNMENT_LOG = 0x3f, FLAG_ZERO = 0x40 };

/* Up to this, malloc's own alignment will do for a block at least as large. */
enum { NATURAL_ALIGNMENT = 16 };

static size_t alignment_of(int flags) {
  return (size_t)1 << (flags & FLAG_ALIGNMENT_LOG);
}

/* Zeroing covers all usable bytes, since rallocx keeps them all. */
static void *zero_from(void *block, size_t start, int flags) {
  size_t usable = block != NULL && (flags & FLAG_ZERO) ? hook_usable_size(block) : 0;
  if (usable > start) {
    memset((char *)block + start, 0, usable - start);
  }
  return block;
}

static void *allocate(size_t size, int flags) {
  size_t alignment = alignment_of(flags);
  if (alignment > NATURAL_ALIGNMENT || alignment > size) {
    alignment = max_size(alignment, sizeof(void *));
    return zero_from(hook_allocate_aligned(size, alignment, ROUTINE_MALLOC), 0, flags);
  }
  return flags & FLAG_ZERO ? zero_from(hook_allocate_zeroed(size), size, flags)
                           : hook_allocate(size, ROUTINE_MALLOC);
}

void *mallocx(size_t size, int flags) {
  return allocate(size, flags);
}

void *rallocx(void *block, size_t size, int flags) {
  size_t old_size = hook_usable_size(block);
  if (alignment_of(flags) <= min_size(size, NATURAL_ALIGNMENT)) {
    return zero_from(entry_resize(block, size), old_size, flags);
  }
  void *moved = allocate(size, flags);
  if (moved != NULL) {
    memcpy(moved, block, min_size(size, old_size));
    entry_release(block, FAMILY_MALLOC);
  }
  return moved;
}

/* It may always leave the block as it is. */
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
  (void)size, (void)extra, (void)flags;
  return hook_usable_size(block);
}

size_t sallocx(const void *block, int flags) {
  (void)flags;
  return hook_usable_size((void *)block);
}

void dallocx(void *block, int flags) {
  (void)flags;
  if (block != NULL) {
    entry_release(block, FAMILY_MALLOC);
  }
}

void sdallocx(void *block, size_t size, int flags) {
  (void)size;
  dallocx(block, flags);
}

size_t nallocx(size_t size, int flags) {
  (void)flags;
  return size <= PTRDIFF_MAX ? size : 0;
}
