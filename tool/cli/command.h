/* A subcommand. Each tool/commands/NAME.c defines `const Command NAME_command`. */
#pragma once

#include "support/message.h"

typedef struct Command {
  const char *name;
  const char *summary;                /* one line for `croft --help` */
  int rank;                           /* its place in that list, lowest first */
  int (*main)(int argc, char **argv); /* argv[0] is the subcommand's name */
} Command;
