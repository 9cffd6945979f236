#include "support/text.h"

#include "support/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The bytes of the printable character at `text`, or zero if there is none. */
static size_t character_size(const unsigned char *text) {
  if (text[0] < 0x80) {
    return (text[0] >= ' ' && text[0] != 0x7f) || text[0] == '\n' || text[0] == '\t';
  }
  /* Below these, a sequence of each length is overlong or a control character. */
  static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  if (text[0] < 0xc0 || text[0] >= 0xf8) {
    return 0;
  }
  size_t size = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
  uint32_t code = text[0] & (0x7fU >> size);
  for (size_t i = 1; i < size; i++) {
    if ((text[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (text[i] & 0x3fU);
  }
  return code >= least[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

char *text_printable(const char *text) {
  char *result = must_allocate(strlen(text) + 1, sizeof "\\xNN");
  char *end = result;
  for (const unsigned char *next = (const unsigned char *)text; *next != '\0';) {
    size_t size = character_size(next);
    if (size == 0) {
      end += sprintf(end, "\\x%02x", *next++);
    } else {
      end = mempcpy(end, next, size);
      next += size;
    }
  }
  return result;
}

char *text_line(const char *text) {
  char *result = text_printable(text);
  for (char *next = result; (next = strpbrk(next, "\n\t")) != NULL;) {
    *next = ' ';
  }
  return result;
}

size_t text_length(const char *text) {
  size_t length = 0;
  for (; *text != '\0'; text++) {
    length += ((unsigned char)*text & 0xc0) != 0x80;
  }
  return length;
}
