/* CORD_printf and its kin. The C library does each conversion but %r and %n. */
#include "cord/node.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef enum Width { CHAR, SHORT, INT, LONG, LONG_DOUBLE } Width;

_Static_assert(sizeof(long) == sizeof(intmax_t) && sizeof(long) == sizeof(size_t),
               "every long length modifier means one type");

typedef struct Conversion {
  char flags[8];
  int width;     /* negative to pad on the right */
  int precision; /* negative if there is none */
  Width size;
  char letter;
} Conversion;

/* False if it is too large. */
static bool parse_number(const char **cursor, va_list *arguments, int *number) {
  if (**cursor == '*') {
    ++*cursor;
    *number = va_arg(*arguments, int);
    return *number != INT_MIN;
  }
  size_t digits = strspn(*cursor, "0123456789");
  unsigned long value = digits != 0 ? strtoul(*cursor, NULL, 10) : 0;
  *cursor += digits;
  *number = (int)value;
  return value <= INT_MAX;
}

static Width parse_size(const char **cursor) {
  const char *letters = *cursor;
  size_t count = strspn(letters, "hlLqjzt");
  *cursor += count;
  if (count == 0 || letters[0] == 'h') {
    return count == 0 ? INT : count == 1 ? SHORT : CHAR;
  }
  return letters[0] == 'L' ? LONG_DOUBLE : LONG;
}

/* Starts after the percent sign. */
static bool parse(const char **cursor, va_list *arguments, Conversion *conversion) {
  *conversion = (Conversion){.precision = -1};
  for (; **cursor != '\0' && strchr("-+ #0'", **cursor) != NULL; ++*cursor) {
    if (strchr(conversion->flags, **cursor) == NULL) {
      conversion->flags[strlen(conversion->flags)] = **cursor;
    }
  }
  bool valid = parse_number(cursor, arguments, &conversion->width);
  if (**cursor == '.') {
    ++*cursor;
    valid &= parse_number(cursor, arguments, &conversion->precision);
  }
  conversion->size = parse_size(cursor);
  conversion->letter = *(*cursor)++;
  return valid && conversion->letter != '\0';
}

/* The arguments are the width, the precision and the value. */
static bool print(Piece *result, const Conversion *conversion, const char *size, ...) {
  char format[32];
  snprintf(format, sizeof format, "%%%s*.*%s%c", conversion->flags, size, conversion->letter);
  char *text = NULL;
  va_list arguments;
  va_start(arguments, size);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length >= 0) {
    *result = cord_from_bytes(text, (size_t)length);
    free(text);
  }
  return length >= 0;
}

static Piece pad_cord(const Conversion *conversion, CORD cord) {
  if (conversion->precision >= 0) {
    cord = CORD_substr(cord, 0, (size_t)conversion->precision);
  }
  Piece text = piece_of(cord);
  size_t width = (size_t)abs(conversion->width);
  Piece padding = piece_of(CORD_chars(' ', width - min_size(width, text.length)));
  return conversion->width < 0 || strchr(conversion->flags, '-') != NULL
             ? cord_concatenate(text, padding)
             : cord_concatenate(padding, text);
}

static void store_count(Width size, void *place, size_t count) {
  if (size == CHAR) {
    *(signed char *)place = (signed char)count;
  } else if (size == SHORT) {
    *(short *)place = (short)count;
  } else if (size == INT) {
    *(int *)place = (int)count;
  } else {
    *(long *)place = (long)count;
  }
}

/* `so_far` is the length of the output before it. */
static bool convert(const Conversion *c, va_list *arguments, size_t so_far, Piece *result) {
#define PRINT(size, Type) print(result, c, size, c->width, c->precision, va_arg(*arguments, Type))
  const char *wide = c->size == LONG ? "l" : "";
  if (strchr("diouxX", c->letter) != NULL) {
    return c->size >= LONG ? PRINT("l", long) : PRINT(&"hh"[c->size], int);
  }
  if (strchr("aAeEfFgG", c->letter) != NULL) {
    return c->size == LONG_DOUBLE ? PRINT("L", long double) : PRINT("", double);
  }
  if (strchr("cC", c->letter) != NULL) {
    return PRINT(wide, wint_t);
  }
  switch (c->letter) {
  case 's':
  case 'S':
  case 'p':
    return PRINT(wide, void *);
  case 'r':
    *result = pad_cord(c, va_arg(*arguments, CORD));
    return true;
  case 'n':
    store_count(c->size, va_arg(*arguments, void *), so_far);
    return true;
  case '%':
    *result = (Piece){"%", 1};
    return true;
  default:
    return false;
  }
#undef PRINT
}

static bool format_all(Piece *whole, CORD format, va_list *arguments) {
  const char *cursor = CORD_to_const_char_star(format), *end = cursor + CORD_len(format);
  while (cursor < end) {
    const char *percent = memchr(cursor, '%', (size_t)(end - cursor));
    Piece next = {0};
    Conversion conversion;
    if (percent != cursor) {
      next = cord_from_bytes(cursor, (size_t)((percent != NULL ? percent : end) - cursor));
      cursor += next.length;
    } else {
      cursor++;
      if (!parse(&cursor, arguments, &conversion) ||
          !convert(&conversion, arguments, whole->length, &next)) {
        return false;
      }
    }
    *whole = cord_concatenate(*whole, next);
  }
  return true;
}

int CORD_vsprintf(CORD *result, CORD format, va_list arguments) {
  Piece whole = {0};
  va_list copy;
  va_copy(copy, arguments);
  bool valid = format_all(&whole, format, &copy) && whole.length <= INT_MAX;
  va_end(copy);
  *result = valid ? whole.cord : CORD_EMPTY;
  return valid ? (int)whole.length : -1;
}

int CORD_vfprintf(FILE *file, CORD format, va_list arguments) {
  CORD text = CORD_EMPTY;
  int length = CORD_vsprintf(&text, format, arguments);
  return CORD_put(text, file) != EOF ? length : -1;
}

int CORD_vprintf(CORD format, va_list arguments) {
  return CORD_vfprintf(stdout, format, arguments);
}

int CORD_sprintf(CORD *result, CORD format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = CORD_vsprintf(result, format, arguments);
  va_end(arguments);
  return length;
}

int CORD_fprintf(FILE *file, CORD format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = CORD_vfprintf(file, format, arguments);
  va_end(arguments);
  return length;
}

int CORD_printf(CORD format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = CORD_vprintf(format, arguments);
  va_end(arguments);
  return length;
}
