#include "trace/text/scan.h"

#include <glib.h>
#include <string.h>

/* What editors and web pages leave in text: a no-break space, a byte-order mark, a zero-width
 * space. */
static const char *const wide_blanks[] = {"\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x8b"};

/* DOS ends a file with 0x1a. */
static bool is_narrow_blank(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\f' || byte == '\x1a';
}

/* The length of the blank at the front, or the back, of the line; or 0. */
static size_t blank_length(Line line, bool at_back) {
  if (line.next == line.end) {
    return 0;
  }
  char edge = at_back ? line.end[-1] : line.next[0];
  if ((unsigned char)edge < 0x80) {
    return is_narrow_blank(edge);
  }
  for (size_t i = 0; i < G_N_ELEMENTS(wide_blanks); i++) {
    size_t length = strlen(wide_blanks[i]);
    if ((size_t)(line.end - line.next) >= length &&
        memcmp(at_back ? line.end - length : line.next, wide_blanks[i], length) == 0) {
      return length;
    }
  }
  return 0;
}

static void skip_blanks(Line *line) {
  for (size_t length; (length = blank_length(*line, false)) != 0;) {
    line->next += length;
  }
}

/* A crash can leave zeros between lines. Within one they are no blanks, or the digits of a number
 * in UTF-16 would pass for several numbers. */
Line line_trim(Line line) {
  while (line.next != line.end && *line.next == '\0') {
    line.next++;
  }
  while (line.next != line.end && line.end[-1] == '\0') {
    line.end--;
  }
  skip_blanks(&line);
  for (size_t length; (length = blank_length(line, true)) != 0;) {
    line.end -= length;
  }
  return line;
}

bool scan_end(Line *line) {
  skip_blanks(line);
  return line->next == line->end;
}

bool scan_text(Line *line, const char *text) {
  skip_blanks(line);
  const char *next = line->next;
  for (; *text != '\0'; text++, next++) {
    if (next == line->end || (g_ascii_isupper(*next) ? *next | 0x20 : *next) != *text) {
      return false;
    }
  }
  line->next = next;
  return true;
}

bool scan_word(Line *line, const char *word) {
  Line rest = *line;
  if (!scan_text(&rest, word) || (rest.next != rest.end && blank_length(rest, false) == 0)) {
    return false;
  }
  *line = rest;
  return true;
}

/* Fails if the digits run into a letter, since that makes them part of some other word. */
static bool take_digits(Line *line, unsigned base, uint64_t *number) {
  const char *next = line->next;
  uint64_t value = 0;
  for (; next != line->end && g_ascii_isalnum(*next); next++) {
    unsigned digit = (unsigned)(*next <= '9' ? *next - '0' : (*next | 0x20) - 'a' + 10);
    if (digit >= base) {
      return false;
    }
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit, &value)) {
      value = UINT64_MAX;
    }
  }
  if (next == line->next) {
    return false;
  }
  line->next = next;
  *number = value;
  return true;
}

bool scan_decimal(Line *line, uint64_t *number) {
  skip_blanks(line);
  return take_digits(line, 10, number);
}

bool scan_hex(Line *line, uint64_t *number) {
  skip_blanks(line);
  return take_digits(line, 16, number);
}

bool scan_pointer(Line *line, uint64_t *number) {
  Line rest = *line;
  *number = 0;
  bool is_pointer = scan_text(&rest, "0x") ? take_digits(&rest, 16, number)
                                           : scan_text(&rest, "(nil)") ||
                                                 (scan_decimal(&rest, number) && *number == 0);
  if (is_pointer) {
    *line = rest;
  }
  return is_pointer;
}
