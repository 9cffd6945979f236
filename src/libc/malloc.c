/* malloc and its family, with the C library's rules for odd arguments. */
#include "libc/abi.h"

#include "alloc/api/alloc.h"
#include "alloc/api/realloc.h"
#include "alloc/thread/gate.h"
#include "os/memory.h"

#include <errno.h>

bool gate_serves_stdio(void) {
  return true;
}

void *malloc(size_t size) {
  return alloc_malloc(size);
}

void free(void *block) {
  alloc_free(block);
}

void *calloc(size_t count, size_t size) {
  size_t total = 0;
  return alloc_zeroed(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *realloc(void *block, size_t size) {
  if (block == NULL) {
    return alloc_malloc(size);
  }
  if (OS_REALLOC_ZERO_FREES && unlikely(size == 0)) {
    alloc_free(block);
    return NULL;
  }
  return alloc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
  if (!is_power_of_two(alignment)) {
    errno = EINVAL;
    return NULL;
  }
  return alloc_aligned(alignment, size);
}

void *memalign(size_t alignment, size_t size) {
  if (alignment > SIZE_MAX / 2 + 1) {
    errno = EINVAL;
    return NULL;
  }
  return alloc_aligned(alignment > 1 ? (size_t)2 << highest_bit(alignment - 1) : 1, size);
}

int posix_memalign(void **result, size_t alignment, size_t size) {
  if (!is_power_of_two(alignment) || alignment < sizeof(void *)) {
    return EINVAL;
  }
  void *block = alloc_aligned(alignment, size);
  if (block == NULL) {
    return ENOMEM;
  }
  *result = block;
  return 0;
}

void *valloc(size_t size) {
  return alloc_aligned(os_page_size(), size);
}

void *pvalloc(size_t size) {
  size_t page = os_page_size();
  return alloc_aligned(page, size > PTRDIFF_MAX ? size : align_up(max_size(size, 1), page));
}

size_t malloc_usable_size(void *block) {
  return alloc_usable_size(block);
}

void free_sized(void *block, size_t size) {
  (void)size;
  alloc_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size) {
  (void)alignment, (void)size;
  alloc_free(block);
}

void *own_malloc(size_t size) __attribute__((alias("malloc")));

ALIAS(cfree, free);
ALIAS(__libc_malloc, malloc);
ALIAS(__libc_free, free);
ALIAS(__libc_calloc, calloc);
ALIAS(__libc_realloc, realloc);
ALIAS(__libc_memalign, memalign);
ALIAS(__libc_valloc, valloc);
ALIAS(__libc_pvalloc, pvalloc);
