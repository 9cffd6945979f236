/* An option of a command. The parser, the help, the manual pages and the completions all read the
 * same tables of these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Option Option;
struct Option {
  const char *name; /* without its dashes; NULL ends a table */
  /* What the help calls its value, or NULL if it takes none. FILE and DIR complete as such, and
   * "a|b" lists the only choices. "[=a|b]" may be left out, and so must be attached. */
  const char *value;
  const char *help;   /* one phrase, which is wrapped to fit; NULL leaves the option unlisted */
  char letter;        /* its short form, or zero */
  const char *preset; /* read as its value if it is not given, and shown as the default */

  /* Where the value goes. Set one. */
  bool *flag;
  const char **text;
  const char **output; /* a file to write, checked before the work starts; "-" is standard output */
  uint64_t *count, *size;                                 /* from `least` to `most` */
  double *seconds;                                        /* more than zero, unless `allows_zero` */
  int *choice;                                            /* its place among the choices */
  void (*parse)(const Option *option, const char *value); /* called each time that it is given */

  uint64_t least, most;
  bool allows_zero;
};

/* For each inspector that reports blind spots. */
#define PARTIAL_OPTION(target)                                                                     \
  {                                                                                                \
    "partial", NULL, "succeed even if some of the program's memory cannot be seen",                \
        .flag = (target)                                                                           \
  }

static inline bool option_value_is_optional(const Option *option) {
  return option->value != NULL && option->value[0] == '[';
}

/* The values that it can take, or NULL if there is no list. Free them with g_strfreev. */
char **option_choices(const Option *option);

/* Stores a value, which is NULL if there is none. A bad one ends the command with a message. */
void option_set(const Option *option, const char *value);
