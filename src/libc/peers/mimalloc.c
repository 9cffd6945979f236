/* mimalloc's calls that handle blocks, of versions 1 to 3. */
#include "libc/peers/mimalloc.h"

#include "libc/peers/shifted.h"
#include "os/cxx.h"
#include "os/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PLAIN = NATURAL_ALIGNMENT };

/* The block is aligned at `offset` bytes from its start. */
static void *allocate_at(croft_heap *heap, size_t size, size_t alignment, size_t offset,
                         bool zeroed) {
  if (!is_power_of_two(alignment)) {
    return peers_fail(EINVAL);
  }
  return likely((offset & (alignment - 1)) == 0)
             ? backend_allocate(heap, size, alignment, zeroed)
             : shifted_allocate(heap, size, alignment, offset, zeroed);
}

ALWAYS_INLINE void *allocate(croft_heap *heap, size_t size) {
  return likely(heap == NULL) ? backend_malloc(size) : backend_allocate(heap, size, PLAIN, false);
}

ALWAYS_INLINE void *new_plain(croft_heap *heap, size_t size) {
  return likely(heap == NULL) ? peers_new_plain(size) : peers_new(heap, size, PLAIN);
}

static void *allocate_zeroed(croft_heap *heap, size_t size) {
  return backend_allocate(heap, size, PLAIN, true);
}

/* A block that moves goes to `heap`, whichever it was in. */
static void *resize_at(croft_heap *heap, void *block, size_t size, size_t alignment, size_t offset,
                       bool zeroed) {
  bool may_stay = block != NULL && is_power_of_two(alignment) && offset % alignment == 0 &&
                  (uintptr_t)block % alignment == 0 && shifted_base(block) == NULL &&
                  mimalloc_heap_of(block) == heap;
  if (may_stay && !zeroed) {
    return backend_resize(block, size, alignment);
  }
  size_t usable = backend_usable_size(block);
  if (!may_stay || size / 2 > usable) {
    return peers_move(allocate_at(heap, size, alignment, offset, zeroed), block,
                      min_size(usable, size));
  }
  void *resized = backend_resize(block, size, alignment);
  return peers_zero_from(resized, resized == block ? usable : min_size(usable, size));
}

static void *resize(croft_heap *heap, void *block, size_t size) {
  return likely(block != NULL && !load_relaxed(&mimalloc_has_heaps) &&
                !load_relaxed(&shifted_exist))
             ? backend_resize(block, size, PLAIN)
             : resize_at(heap, block, size, PLAIN, 0, false);
}

/* A call without an offset keeps the one that the block has. */
static void *resize_aligned(croft_heap *heap, void *block, size_t size, size_t alignment,
                            bool zeroed) {
  size_t offset = shifted_base(block) != NULL ? -(uintptr_t)block & (alignment - 1) : 0;
  return resize_at(heap, block, size, max_size(alignment, 1), offset, zeroed);
}

static void *resize_or_free(croft_heap *heap, void *block, size_t size) {
  void *resized = resize(heap, block, size);
  if (resized == NULL) {
    backend_free(block);
  }
  return resized;
}

static void *resize_or_throw(void *block, size_t size) {
  void *resized = NULL;
  while ((resized = resize(mimalloc_thread_heap, block, size)) == NULL) {
    cxx_handle_failure();
  }
  return resized;
}

static void *expand(void *block, size_t size) {
  size_t usable = backend_usable_size(block);
  if (block != NULL && usable < size && size <= PTRDIFF_MAX && shifted_base(block) == NULL) {
    usable = backend_resize_in_place(block, size, size);
  }
  return usable >= size ? block : peers_fail(ENOMEM);
}

/* `unit` is the size of the zero that ends the copy. */
static void *duplicate(croft_heap *heap, const void *text, size_t size, size_t unit) {
  char *copy = allocate(heap, size + unit);
  if (copy != NULL) {
    memcpy(copy, text, size);
    memset(copy + size, 0, unit);
  }
  return copy;
}

static char *duplicate_string(croft_heap *heap, const char *text, size_t most) {
  return text != NULL ? duplicate(heap, text, strnlen(text, most), 1) : NULL;
}

static char *real_path(croft_heap *heap, const char *path, char *result) {
  char *found = realpath(path, result);
  if (found != result) {
    result = duplicate_string(heap, found, PTRDIFF_MAX);
    free(found);
  }
  return result;
}

static void *measured(void *block, size_t *usable) {
  if (usable != NULL) {
    *usable = backend_usable_size(block);
  }
  return block;
}

STAND_IN(unsigned short *mi_wcsdup(const unsigned short *text)) {
  size_t length = 0;
  while (text != NULL && text[length] != 0) {
    length++;
  }
  return text != NULL ? duplicate(mimalloc_thread_heap, text, length * sizeof *text, sizeof *text)
                      : NULL;
}

STAND_IN(int mi_dupenv_s(char **copy, size_t *length, const char *name)) {
  if (copy == NULL || name == NULL) {
    return EINVAL;
  }
  const char *value = getenv(name);
  *copy = duplicate_string(mimalloc_thread_heap, value, PTRDIFF_MAX);
  if (length != NULL) {
    *length = *copy != NULL ? strlen(*copy) : 0;
  }
  return value != NULL && *copy == NULL ? ENOMEM : 0;
}

STAND_IN(int mi_reallocarr(void **block, size_t count, size_t size)) {
  if (block == NULL) {
    return errno = EINVAL;
  }
  void *resized = resize(mimalloc_thread_heap, *block, peers_product(count, size));
  if (resized == NULL) {
    return ENOMEM;
  }
  *block = resized;
  return 0;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Each defines a call from an expression in `heap`: on the thread's heap, on one that is named, or
   both. */
#define ON_THREADS(name, expression, ...)                                                          \
  STAND_IN(void *mi_##name(__VA_ARGS__)) {                                                         \
    croft_heap *heap = mimalloc_thread_heap;                                                       \
    return expression;                                                                             \
  }
#define ON_NAMED(name, expression, ...)                                                            \
  STAND_IN(void *mi_##name(HeapHandle handle, __VA_ARGS__)) {                                      \
    croft_heap *heap = heap_behind(handle);                                                        \
    return expression;                                                                             \
  }
#define ON_EITHER(name, ...) ON_THREADS(name, __VA_ARGS__) ON_NAMED(heap_##name, __VA_ARGS__)
#define ON_ANY(name, ...) ON_EITHER(name, __VA_ARGS__) ON_NAMED(theap_##name, __VA_ARGS__)

/* NOLINTEND(bugprone-macro-parentheses) */

#define TOTAL peers_product(count, size)

ON_ANY(malloc, allocate(heap, size), size_t size)
ON_ANY(malloc_small, allocate(heap, size), size_t size)
ON_ANY(zalloc, allocate_zeroed(heap, size), size_t size)
ON_ANY(zalloc_small, allocate_zeroed(heap, size), size_t size)
ON_ANY(calloc, allocate_zeroed(heap, TOTAL), size_t count, size_t size)
ON_EITHER(mallocn, allocate(heap, TOTAL), size_t count, size_t size)
ON_EITHER(strdup, duplicate_string(heap, text, PTRDIFF_MAX), const char *text)
ON_EITHER(strndup, duplicate_string(heap, text, most), const char *text, size_t most)
ON_EITHER(realpath, real_path(heap, path, result), const char *path, char *result)
ON_THREADS(mbsdup, duplicate_string(heap, text, PTRDIFF_MAX), const char *text)

ON_ANY(malloc_aligned, allocate_at(heap, size, alignment, 0, false), size_t size, size_t alignment)
ON_EITHER(zalloc_aligned, allocate_at(heap, size, alignment, 0, true),
          size_t size, size_t alignment)
ON_EITHER(calloc_aligned, allocate_at(heap, TOTAL, alignment, 0, true),
          size_t count, size_t size, size_t alignment)
ON_EITHER(malloc_aligned_at, allocate_at(heap, size, alignment, offset, false),
          size_t size, size_t alignment, size_t offset)
ON_EITHER(zalloc_aligned_at, allocate_at(heap, size, alignment, offset, true),
          size_t size, size_t alignment, size_t offset)
ON_EITHER(calloc_aligned_at, allocate_at(heap, TOTAL, alignment, offset, true),
          size_t count, size_t size, size_t alignment, size_t offset)
ON_THREADS(memalign, peers_memalign(heap, alignment, size), size_t alignment, size_t size)
ON_THREADS(aligned_alloc, peers_memalign(heap, alignment, size), size_t alignment, size_t size)
ON_THREADS(valloc, peers_memalign(heap, os_page_size(), size), size_t size)
ON_THREADS(pvalloc, peers_pvalloc(heap, size), size_t size)
RETURNS(int mi_posix_memalign(void **result, size_t alignment, size_t size),
        peers_posix_memalign(mimalloc_thread_heap, result, alignment, size))

ON_ANY(realloc, resize(heap, block, size), void *block, size_t size)
ON_EITHER(reallocn, resize(heap, block, TOTAL), void *block, size_t count, size_t size)
ON_THREADS(reallocarray, resize(heap, block, TOTAL), void *block, size_t count, size_t size)
ON_EITHER(reallocf, resize_or_free(heap, block, size), void *block, size_t size)
ON_EITHER(rezalloc, resize_at(heap, block, size, PLAIN, 0, true), void *block, size_t size)
ON_EITHER(recalloc, resize_at(heap, block, TOTAL, PLAIN, 0, true),
          void *block, size_t count, size_t size)
ON_EITHER(realloc_aligned, resize_aligned(heap, block, size, alignment, false),
          void *block, size_t size, size_t alignment)
ON_EITHER(rezalloc_aligned, resize_aligned(heap, block, size, alignment, true),
          void *block, size_t size, size_t alignment)
ON_EITHER(recalloc_aligned, resize_aligned(heap, block, TOTAL, alignment, true),
          void *block, size_t count, size_t size, size_t alignment)
ON_THREADS(aligned_recalloc, resize_aligned(heap, block, TOTAL, alignment, true),
           void *block, size_t count, size_t size, size_t alignment)
ON_EITHER(realloc_aligned_at, resize_at(heap, block, size, alignment, offset, false),
          void *block, size_t size, size_t alignment, size_t offset)
ON_EITHER(rezalloc_aligned_at, resize_at(heap, block, size, alignment, offset, true),
          void *block, size_t size, size_t alignment, size_t offset)
ON_EITHER(recalloc_aligned_at, resize_at(heap, block, TOTAL, alignment, offset, true),
          void *block, size_t count, size_t size, size_t alignment, size_t offset)
ON_THREADS(aligned_offset_recalloc, resize_at(heap, block, TOTAL, alignment, offset, true),
           void *block, size_t count, size_t size, size_t alignment, size_t offset)
RETURNS(void *mi_expand(void *block, size_t size), expand(block, size))
RETURNS(void *mi__expand(void *block, size_t size), expand(block, size))

ON_THREADS(new, new_plain(heap, size), size_t size)
ON_THREADS(new_n, new_plain(heap, TOTAL), size_t count, size_t size)
ON_THREADS(new_aligned, peers_new(heap, size, alignment), size_t size, size_t alignment)
ON_NAMED(heap_alloc_new, peers_new(heap, size, PLAIN), size_t size)
ON_NAMED(heap_alloc_new_n, peers_new(heap, TOTAL, PLAIN), size_t count, size_t size)
RETURNS(void *mi_new_nothrow(size_t size), peers_new_or_null(size, PLAIN))
RETURNS(void *mi_new_aligned_nothrow(size_t size, size_t alignment),
        peers_new_or_null(size, alignment))
RETURNS(void *mi_new_realloc(void *block, size_t size), resize_or_throw(block, size))
RETURNS(void *mi_new_reallocn(void *block, size_t count, size_t size),
        resize_or_throw(block, TOTAL))

ON_THREADS(umalloc, measured(allocate(heap, size), usable), size_t size, size_t *usable)
ON_THREADS(umalloc_small, measured(allocate(heap, size), usable), size_t size, size_t *usable)
ON_THREADS(uzalloc_small, measured(allocate_zeroed(heap, size), usable),
           size_t size, size_t *usable)
ON_THREADS(ucalloc, measured(allocate_zeroed(heap, TOTAL), usable),
           size_t count, size_t size, size_t *usable)
ON_THREADS(umalloc_aligned, measured(allocate_at(heap, size, alignment, 0, false), usable),
           size_t size, size_t alignment, size_t *usable)
ON_THREADS(uzalloc_aligned, measured(allocate_at(heap, size, alignment, 0, true), usable),
           size_t size, size_t alignment, size_t *usable)
ON_THREADS(urealloc, measured(resize(heap, measured(block, before), size), after),
           void *block, size_t size, size_t *before, size_t *after)
DOES(void mi_ufree(void *block, size_t *usable), backend_free(measured(block, usable)))

DOES(void mi_free(void *block), backend_free(block))
DOES(void mi_free_small(void *block), backend_free(block))
DOES(void mi_free_size(void *block, UNUSED size_t size), backend_free(block))
DOES(void mi_free_aligned(void *block, UNUSED size_t alignment), backend_free(block))
DOES(void mi_free_size_aligned(void *block, UNUSED size_t size, UNUSED size_t alignment),
     backend_free(block))
DOES(void mi_cfree(void *block), backend_free(backend_owns(block) ? block : NULL))

RETURNS(size_t mi_usable_size(const void *block), backend_usable_size(block))
RETURNS(size_t mi_malloc_size(const void *block), backend_usable_size(block))
RETURNS(size_t mi_malloc_usable_size(const void *block), backend_usable_size(block))
RETURNS(size_t mi_good_size(size_t size), backend_good_size(size))
RETURNS(size_t mi_malloc_good_size(size_t size), backend_good_size(size))
/* clang-format on */
