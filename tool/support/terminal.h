/* What a stream can show, and the progress bar. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct Terminal {
  FILE *out;
  bool interactive, colour, unicode; /* all false in a pipe */
  int columns;
} Terminal;

typedef enum TextStyle { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_GOOD, STYLE_BAD } TextStyle;

Terminal terminal_of(FILE *out);

/* Writes `text` padded to `width` characters: on the left, or on the right if that is negative. */
void terminal_put(const Terminal *terminal, TextStyle style, int width, const char *text);

/* Writes a line, which on a terminal is broken between words. */
void terminal_paragraph(const Terminal *terminal, TextStyle style, const char *text);

/* A bar that fills `fraction` of `width` characters, and spaces for the rest if `pad`. */
void terminal_bar(const Terminal *terminal, TextStyle style, int width, double fraction, bool pad);

/* Redraws the progress bar, if standard error is a terminal. With no `activity`, removes it. */
void terminal_progress(const char *activity, double seconds_spent, double seconds_left);
