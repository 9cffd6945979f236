#include "os/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct Output {
  char *next;
  char *last; /* kept for the NUL */
} Output;

typedef struct Field {
  bool left;
  bool wide; /* the argument has 64 bits */
  char fill;
  int width;
  int precision; /* negative if there is none */
} Field;

/* Room for a sign, 20 digits, a point and the decimals. */
enum { MAX_DECIMALS = 9, NUMBER_MAX = 32 };

static void put(Output *output, char character) {
  if (output->next < output->last) {
    *output->next++ = character;
  }
}

static void put_field(Output *output, Field field, const char *text, size_t length) {
  int padding = field.width - (int)length;
  for (; !field.left && padding > 0; padding--) {
    put(output, field.fill);
  }
  for (size_t i = 0; i < length; i++) {
    put(output, text[i]);
  }
  for (; padding > 0; padding--) {
    put(output, ' ');
  }
}

/* The last `decimals` digits go behind a point. */
static void put_number(Output *output, Field field, const char *prefix, uint64_t value,
                       unsigned base, int decimals) {
  char digits[NUMBER_MAX];
  char *first = digits + sizeof digits;
  for (int place = 0; value != 0 || place <= decimals; place++, value /= base) {
    if (place == decimals && place != 0) {
      *--first = '.';
    }
    *--first = "0123456789abcdef"[value % base];
  }
  for (size_t i = strlen(prefix); i > 0; i--) {
    *--first = prefix[i - 1];
  }
  put_field(output, field, first, (size_t)(digits + sizeof digits - first));
}

static void put_real(Output *output, Field field, double value) {
  int decimals = field.precision < 0 ? 6 : (int)min_size((size_t)field.precision, MAX_DECIMALS);
  double scaled = value < 0 ? -value : value;
  for (int i = 0; i < decimals; i++) {
    scaled *= 10;
  }
  if (scaled < 1e19) {
    put_number(output, field, value < 0 ? "-" : "", (uint64_t)(scaled + 0.5), 10, decimals);
  } else {
    put_field(output, field, "?", 1);
  }
}

static int read_count(const char **format, va_list *arguments) {
  if (**format == '*') {
    ++*format;
    return va_arg(*arguments, int);
  }
  int count = 0;
  for (; **format >= '0' && **format <= '9'; ++*format) {
    count = count * 10 + (**format - '0');
  }
  return count;
}

static Field read_field(const char **format, va_list *arguments) {
  Field field = {.fill = ' ', .precision = -1};
  for (; **format == '-' || **format == '0'; ++*format) {
    field.left |= **format == '-';
    field.fill = **format == '0' ? '0' : field.fill;
  }
  field.width = read_count(format, arguments);
  if (**format == '.') {
    ++*format;
    field.precision = read_count(format, arguments);
  }
  for (; **format == 'l' || **format == 'z'; ++*format) {
    field.wide = true;
  }
  return field;
}

static void put_argument(Output *output, Field field, char conversion, va_list *arguments) {
  if (conversion == 'd' || conversion == 'i') {
    int64_t value = field.wide ? va_arg(*arguments, int64_t) : (int64_t)va_arg(*arguments, int);
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    put_number(output, field, value < 0 ? "-" : "", magnitude, 10, 0);
  } else if (conversion == 'u' || conversion == 'x') {
    uint64_t value =
        field.wide ? va_arg(*arguments, uint64_t) : (uint64_t)va_arg(*arguments, unsigned);
    put_number(output, field, "", value, conversion == 'u' ? 10 : 16, 0);
  } else if (conversion == 'p') {
    put_number(output, field, "0x", (uintptr_t)va_arg(*arguments, void *), 16, 0);
  } else if (conversion == 'f') {
    put_real(output, field, va_arg(*arguments, double));
  } else if (conversion == 's') {
    const char *text = va_arg(*arguments, const char *);
    text = text != NULL ? text : "(null)";
    put_field(output, field, text,
              field.precision < 0 ? strlen(text) : strnlen(text, (size_t)field.precision));
  } else if (conversion == 'c') {
    put(output, (char)va_arg(*arguments, int));
  } else {
    put(output, conversion);
  }
}

size_t text_vformat(char *text, size_t capacity, const char *format, va_list arguments) {
  if (capacity == 0) {
    return 0;
  }
  Output output = {text, text + capacity - 1};
  va_list rest;
  va_copy(rest, arguments);
  while (*format != '\0') {
    char character = *format++;
    if (character != '%') {
      put(&output, character);
      continue;
    }
    Field field = read_field(&format, &rest);
    if (*format != '\0') {
      put_argument(&output, field, *format++, &rest);
    }
  }
  va_end(rest);
  *output.next = '\0';
  return (size_t)(output.next - text);
}

size_t text_format(char *text, size_t capacity, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t length = text_vformat(text, capacity, format, arguments);
  va_end(arguments);
  return length;
}

bool text_write(int descriptor, const char *text, size_t length) {
  int saved = errno;
  while (length > 0) {
    long written = syscall(SYS_write, descriptor, text, length);
    if (written > 0) {
      text += written;
      length -= (size_t)written;
    } else if (written == 0 || errno != EINTR) {
      break;
    }
  }
  errno = saved;
  return length == 0;
}

static void write_line(const char *format, va_list arguments) {
  char line[MESSAGE_MAX];
  size_t length = text_format(line, sizeof line, "croft: ");
  length += text_vformat(line + length, sizeof line - length, format, arguments);
  line[length++] = '\n';
  text_write(STDERR_FILENO, line, length);
}

void message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_line(format, arguments);
  va_end(arguments);
}

void fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_line(format, arguments);
  va_end(arguments);
  abort();
}

void assertion_failed(const char *text, const char *file, int line) {
  fatal("%s:%d: assertion failed: %s", file, line, text);
}
