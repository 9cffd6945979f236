#include "support/text.h"

#include "support/memory.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The bytes of the printable character at `text`, or zero if there is none. */
static size_t character_size(iconv_t decoder, const char *text) {
  enum { LONGEST_CHARACTER = 4, LAST_CHARACTER = 0x10ffff };
  wchar_t code = 0;
  char *in = (char *)text, *out = (char *)&code;
  iconv(decoder, &in, &(size_t){strnlen(text, LONGEST_CHARACTER)}, &out, &(size_t){sizeof code});
  bool control = (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0);
  return control || code > LAST_CHARACTER ? 0 : (size_t)(in - text);
}

char *text_printable(const char *text) {
  char *result = must_allocate(strlen(text) + 1, sizeof "\\xNN");
  char *end = result;
  iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
  if (decoder == (iconv_t)-1) {
    fail(EXIT_FAILURE, "out of memory");
  }
  for (const char *next = text; *next != '\0';) {
    size_t size = character_size(decoder, next);
    if (size == 0) {
      end += sprintf(end, "\\x%02x", (unsigned char)*next++);
    } else {
      end = mempcpy(end, next, size);
      next += size;
    }
  }
  iconv_close(decoder);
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

size_t text_prefix_size(const char *text, size_t count) {
  size_t size = 0;
  while (text[size] != '\0' && (((unsigned char)text[size] & 0xc0) == 0x80 || count-- > 0)) {
    size++;
  }
  return size;
}
