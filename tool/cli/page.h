/* Writing the parts of a page of help to standard output, for a terminal or for man. */
#pragma once

typedef struct HelpPage {
  void (*heading)(const char *title);
  void (*prose)(const char *paragraphs); /* a line for each */
  void (*entry)(const char *term, const char *meaning);
  void (*verbatim)(const char *lines);
} HelpPage;

extern const HelpPage terminal_page, manual_page;
