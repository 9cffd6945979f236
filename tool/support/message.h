/* Messages to the user: one line on standard error, after "croft: ". The whole line goes through
 * text_line, so any name may be put into it. */
#pragma once

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* The exit status for a mistake on the command line, found before any work is done. */
enum { EXIT_USAGE = 2 };

void complain(const char *format, ...) PRINTF_LIKE(1);

_Noreturn void fail(int status, const char *format, ...) PRINTF_LIKE(2);

/* Also points to the running subcommand's --help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

void message_set_subcommand(const char *name);
