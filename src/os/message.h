/* Text output that takes no lock, allocates nothing, keeps errno and is no cancellation point.

   Formats are printf's, with d i u x p c s f and %, the flags - and 0, a width, a precision
   (also *), and the lengths l, ll and z. */
#pragma once

#include "os/base.h"

#include <stdarg.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Longer messages are cut. */
enum { MESSAGE_MAX = 1024 };

/* Both return the length stored, which is less than `capacity`; the text ends with a NUL. */
size_t text_vformat(char *text, size_t capacity, const char *format, va_list arguments);
PRINTF_LIKE(3) size_t text_format(char *text, size_t capacity, const char *format, ...);

/* Writes all of `text`, unless the descriptor refuses it. */
bool text_write(int descriptor, const char *text, size_t length);

/* One line on standard error, after "croft: ". */
PRINTF_LIKE(1) void message(const char *format, ...);

/* The same, and then abort(). */
PRINTF_LIKE(1) __attribute__((cold, noreturn)) void fatal(const char *format, ...);
