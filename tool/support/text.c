#include "support/text.h"

#include <glib.h>
#include <stdbool.h>

/* The marks that reorder the text around them can make one name pass for another. */
static bool steers(gunichar code) {
  return g_unichar_iscntrl(code) || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

char *text_printable(const char *text) {
  GString *result = g_string_new(NULL);
  while (*text != '\0') {
    gunichar code = g_utf8_get_char_validated(text, -1);
    if (g_unichar_validate(code) && (!steers(code) || code == '\n' || code == '\t')) {
      g_string_append_unichar(result, code);
      text = g_utf8_next_char(text);
    } else {
      g_string_append_printf(result, "\\x%02x", (unsigned char)*text++);
    }
  }
  return g_string_free(result, FALSE);
}

char *text_line(const char *text) {
  return g_strdelimit(text_printable(text), "\n\t", ' ');
}

char *text_cut_line(char **text) {
  char *line = *text, *end = line + strcspn(line, "\r\n");
  *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
  *end = '\0';
  return *text != line ? line : NULL;
}

size_t text_length(const char *text) {
  return (size_t)g_utf8_strlen(text, -1);
}

size_t text_prefix_size(const char *text, size_t count) {
  return (size_t)(g_utf8_offset_to_pointer(text, (glong)MIN(count, text_length(text))) - text);
}
