#include "support/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *block) {
  if (block == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  return block;
}

void *must_allocate(size_t count, size_t size) {
  return checked(calloc(count ? count : 1, size ? size : 1));
}

void *must_resize(void *block, size_t count, size_t size) {
  return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

char *must_copy(const char *text) {
  return checked(strdup(text));
}

char *must_format(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return checked(length < 0 ? NULL : text);
}

void *must_extend(void *array, size_t count, size_t size) {
  /* The capacity is never stored: the array doubles whenever its count is a power of two. */
  if ((count & (count - 1)) == 0) {
    array = must_resize(array, 2 * count, size);
  }
  memset((char *)array + count * size, 0, size);
  return array;
}
