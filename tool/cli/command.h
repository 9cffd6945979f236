/* A subcommand, and how its command line is read. NAME.c defines `const Command NAME_command`. */
#pragma once

#include "cli/option.h"
#include "cli/page.h"
#include "support/message.h"

#include <glib.h>

typedef enum Operands {
  OPERANDS_PROGRAM, /* another program's command line, at which the options end */
  OPERANDS_FILE,    /* one file to read, which no output may overwrite */
  OPERANDS_OTHER,   /* any number of words, which `run` checks */
} Operands;

enum { MOST_OPTION_TABLES = 3 };

typedef struct Command {
  const char *name;
  const char *summary;     /* one line for `croft --help` */
  const char *usage;       /* what follows "croft NAME [OPTION...]"; a line for each form */
  const char *description; /* a line for each paragraph, which is wrapped to fit */
  const char *example;     /* may be NULL */
  const Option *options[MOST_OPTION_TABLES];
  Operands operands;
  const char *noun; /* what messages call the one file, if not that */
  bool may_lack_operands;
  int (*run)(char **operands); /* returns the exit status */

  /* These may be NULL. */
  void (*add_options)(GPtrArray *options); /* those that are in no table */
  void (*append)(const HelpPage *page);    /* more sections for its help and its manual page */
  void (*offer)(const char *start);        /* prints "WORD\tSUMMARY" lines to complete an operand */
} Command;

/* In the order of `croft --help`, and then NULL. */
extern const Command *const commands[];

/* NULL if there is none of that name. */
const Command *command_find(const char *name);

/* All of its Options, the last being --help. The caller frees the array. */
GPtrArray *command_options(const Command *command);

/* Reads the options, of which every mistake ends the command with a message, and runs it. */
int command_run(const Command *command, int argc, char **argv);

/* Whether the user gave the running command this option, which is named without its dashes. */
bool command_was_given(const char *name);

/* The help, in help.c. A NULL command stands for croft itself. */
void help_print(const Command *command);

/* Writes croft.1, and a croft-COMMAND.1 for each command. */
void help_write_manual(const char *folder);

/* Answers the shells' scripts, in complete.c. `words` follow "croft" on the line, and the last is
 * the one to complete. The first line printed says what fits there: "files", "folders", "program N"
 * where word N starts another command line, or "words", each then with a tab and a summary. */
void complete(char **words);
