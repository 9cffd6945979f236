#include "cli/page.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 80, MEANING_COLUMN = 24, INDENT = 2 };

/* The cursor is at `margin` already. */
static void print_wrapped(const char *text, int margin) {
  g_auto(GStrv) words = g_strsplit(text, " ", 0);
  int column = margin;
  for (char **word = words; *word != NULL; word++) {
    if (word > words && column + 1 + (int)strlen(*word) > WIDTH) {
      column = printf("\n%*s", margin, "") - 1;
    } else if (word > words) {
      column += printf(" ");
    }
    column += printf("%s", *word);
  }
  putchar('\n');
}

static void terminal_heading(const char *title) {
  printf("\n%s:\n", title);
}

static void terminal_prose(const char *paragraphs) {
  g_auto(GStrv) lines = g_strsplit(paragraphs, "\n", 0);
  for (char **line = lines; *line != NULL; line++) {
    putchar('\n');
    print_wrapped(*line, 0);
  }
}

static void terminal_entry(const char *term, const char *meaning) {
  int column = printf("%*s%s", INDENT, "", term);
  if (column + INDENT > MEANING_COLUMN) {
    putchar('\n');
    column = 0;
  }
  printf("%*s", MEANING_COLUMN - column, "");
  print_wrapped(meaning, MEANING_COLUMN);
}

static void terminal_verbatim(const char *lines) {
  g_auto(GStrv) each = g_strsplit(lines, "\n", 0);
  for (char **line = each; *line != NULL; line++) {
    printf("%*s%s\n", INDENT, "", *line);
  }
}

const HelpPage terminal_page = {terminal_heading, terminal_prose, terminal_entry,
                                terminal_verbatim};

/* Each line follows `request`. \& keeps it from being taken for a request itself. */
static void print_roff(const char *request, const char *text) {
  g_autoptr(GString) escaped = g_string_new(text);
  g_string_replace(escaped, "\\", "\\e", 0);
  g_string_replace(escaped, "-", "\\-", 0);
  g_string_replace(escaped, "'", "\\(aq", 0);
  g_auto(GStrv) lines = g_strsplit(escaped->str, "\n", 0);
  for (char **line = lines; *line != NULL; line++) {
    printf("%s\\&%s\n", request, *line);
  }
}

static void manual_heading(const char *title) {
  g_autofree char *capitals = g_ascii_strup(title, -1);
  print_roff(".SH ", capitals);
}

static void manual_prose(const char *paragraphs) {
  print_roff(".PP\n", paragraphs);
}

static void manual_entry(const char *term, const char *meaning) {
  print_roff(".TP\n.B ", term);
  print_roff("", meaning);
}

static void manual_verbatim(const char *lines) {
  puts(".PP\n.nf");
  print_roff("", lines);
  puts(".fi");
}

const HelpPage manual_page = {manual_heading, manual_prose, manual_entry, manual_verbatim};
