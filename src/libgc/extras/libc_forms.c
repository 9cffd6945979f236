/* The collector's forms of the C library's strdup, strndup and posix_memalign. */
#include "os/base.h"

#include <errno.h>
#include <gc/gc.h>
#include <string.h>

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
