#include "support/message.h"

#include "support/text.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *subcommand;

void message_set_subcommand(const char *name) {
  subcommand = name;
}

static void print_line(const char *format, va_list arguments) {
  g_autofree char *raw = g_strdup_vprintf(format, arguments);
  g_autofree char *line = text_line(raw);
  fflush(stdout);
  fprintf(stderr, "croft: %s\n", line);
}

void complain(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
}

void fail(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
  exit(status);
}

void usage_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
  fprintf(stderr, "Try 'croft %s%s--help'.\n", subcommand ? subcommand : "", subcommand ? " " : "");
  exit(EXIT_USAGE);
}
