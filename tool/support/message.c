#include "support/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *subcommand;

void message_set_subcommand(const char *name) {
  subcommand = name;
}

static void print_line(const char *format, va_list arguments) {
  fflush(stdout);
  fputs("croft: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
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
