/* Allocation that ends the command with a message instead of returning NULL. */
#pragma once

#include "support/message.h"

#include <stddef.h>

#ifndef COUNT_OF
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* Zeroed. */
void *must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_copy(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Makes room for element `count` of an array that only this function has sized, and zeroes it. */
void *must_extend(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Adds a zeroed element to an array that starts as NULL and 0, and yields its address. */
#define APPEND(array, count)                                                                       \
  ((array) = must_extend(array, count, sizeof *(array)), &(array)[(count)++])
