#include "inspect/text.h"

#include <stddef.h>

/* The length of the printable character at `bytes`, or zero. */
static size_t printable_length(const unsigned char *bytes) {
  if (bytes[0] < 0x80) {
    return bytes[0] >= ' ' && bytes[0] != 0x7f;
  }
  static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
  size_t length =
      bytes[0] < 0xc0 || bytes[0] > 0xf4 ? 0 : 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
  uint32_t code = bytes[0] & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (bytes[i] & 0x3f);
  }
  return code >= least[length] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? length : 0;
}

char *make_printable(char *text) {
  for (char *next = text; *next != '\0';) {
    size_t length = printable_length((const unsigned char *)next);
    if (length == 0) {
      *next++ = '?';
    }
    next += length;
  }
  return text;
}
