/* The collector's forms of the C library's lesser allocation calls. */
#include "libgc/extras/record.h"
#include "os/memory.h"

#include <errno.h>
#include <gc/gc.h>
#include <string.h>
#include <wchar.h>

static char *fill(char *copy, const char *text, size_t length) {
  if (copy == NULL) {
    errno = ENOMEM;
    return NULL;
  }
  memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

char *GC_strndup(const char *text, size_t limit) {
  size_t length = strnlen(text, limit);
  return fill(GC_malloc_atomic(length + 1), text, length);
}

char *GC_strdup(const char *text) {
  return text == NULL ? NULL : GC_strndup(text, PTRDIFF_MAX);
}

char *GC_debug_strndup(const char *text, size_t limit, const char *file, int line) {
  size_t length = strnlen(text, limit);
  return fill(GC_debug_malloc_atomic(length + 1, file, line), text, length);
}

char *GC_debug_strdup(const char *text, const char *file, int line) {
  return text == NULL ? NULL : GC_debug_strndup(text, PTRDIFF_MAX, file, line);
}

int GC_posix_memalign(void **result, size_t alignment, size_t size) {
  if (!is_power_of_two(alignment) || alignment < sizeof(void *)) {
    return EINVAL;
  }
  void *object = GC_memalign(alignment, size);
  if (object == NULL) {
    return ENOMEM;
  }
  *result = object;
  return 0;
}

void *GC_valloc(size_t size) {
  return GC_memalign(os_page_size(), size);
}

void *GC_pvalloc(size_t size) {
  return GC_valloc(size < PTRDIFF_MAX ? align_up(size, os_page_size()) : size);
}

static size_t wide_size(const wchar_t *text) {
  return (wcslen(text) + 1) * sizeof *text;
}

static wchar_t *fill_wide(wchar_t *copy, const wchar_t *text) {
  if (copy == NULL) {
    errno = ENOMEM;
    return NULL;
  }
  return memcpy(copy, text, wide_size(text));
}

wchar_t *GC_wcsdup(const wchar_t *text) {
  return fill_wide(GC_malloc_atomic(wide_size(text)), text);
}

wchar_t *GC_debug_wcsdup(const wchar_t *text, const char *file, int line) {
  return fill_wide(GC_debug_malloc_atomic(wide_size(text), file, line), text);
}

void *GC_reallocf(void *object, size_t size) {
  void *resized = GC_realloc(object, size);
  if (resized == NULL && size != 0) {
    GC_free(object);
  }
  return resized;
}

void *GC_debug_reallocf(void *object, size_t size, const char *file, int line) {
  void *resized = GC_debug_realloc(object, size, file, line);
  if (resized == NULL && size != 0) {
    GC_debug_free(object);
  }
  return resized;
}

void *GC_debug_reallocf_replacement(void *object, size_t size) {
  return GC_debug_reallocf(object, size, NULL, 0);
}

/* What is no object is left alone, for the call that frees it to complain of. */
static void wipe(void *object, size_t size) {
  if (object != NULL && GC_base(object) == object) {
    explicit_bzero(object, min_size(size, GC_size(object)));
  }
}

void GC_freezero(void *object, size_t size) {
  wipe(object, size);
  GC_free(object);
}

void GC_debug_freezero(void *object, size_t size) {
  const Record *record = record_of(object);
  wipe(object, record != NULL ? min_size(size, record->size) : size);
  GC_debug_free(object);
}
