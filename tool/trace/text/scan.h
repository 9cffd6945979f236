/* Taking words and numbers from the front of a line.
 *
 * Each `scan_` function passes over blanks first, and takes nothing else if it returns false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Line {
  const char *next, *end;
} Line;

/* Takes blanks and byte-order marks off both ends. */
Line line_trim(Line line);

bool scan_end(Line *line);
/* `text` is in lower case, and matches either case. */
bool scan_text(Line *line, const char *text);
/* The same, if a blank or the end follows. */
bool scan_word(Line *line, const char *word);

/* A number too big for 64 bits comes out as UINT64_MAX. */
bool scan_decimal(Line *line, uint64_t *number);
/* Without a prefix. */
bool scan_hex(Line *line, uint64_t *number);
/* As printf's %p and %#x write it: with 0x, or "0" or "(nil)" for zero. */
bool scan_pointer(Line *line, uint64_t *number);
