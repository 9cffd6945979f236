/* The croft command: picks a subcommand. */

#include "cli/command.h"
#include "support/message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMMAND(name) extern const Command name##_command;
#include "commands.inc"
#undef COMMAND

static const Command *commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.inc"
#undef COMMAND
};

enum { COMMAND_COUNT = sizeof commands / sizeof commands[0] };

static int by_rank(const void *a, const void *b) {
  return (*(const Command *const *)a)->rank - (*(const Command *const *)b)->rank;
}

static void print_help(FILE *out) {
  fputs("Usage: croft COMMAND [OPTION...] [ARGUMENT...]\n\n"
        "Runs programs on Croft's allocator and collector, and measures and inspects them.\n\n"
        "Commands:\n",
        out);
  qsort(commands, COMMAND_COUNT, sizeof commands[0], by_rank);
  for (size_t i = 0; i < COMMAND_COUNT; i++) {
    fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
  }
  fputs("\n'croft COMMAND --help' describes one; 'croft --version' prints the version.\n", out);
}

static int run_subcommand(int argc, char **argv) {
  for (size_t i = 0; i < COMMAND_COUNT; i++) {
    if (strcmp(argv[0], commands[i]->name) == 0) {
      message_set_subcommand(argv[0]);
      return commands[i]->main(argc, argv);
    }
  }
  usage_error("unknown %s '%s'", argv[0][0] == '-' ? "option" : "command", argv[0]);
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return EXIT_USAGE;
  }
  const char *word = argv[1];
  if (strcmp(word, "help") == 0 && argc > 2) {
    return run_subcommand(2, (char *[]){argv[2], "--help", NULL});
  }
  if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
    print_help(stdout);
    return EXIT_SUCCESS;
  }
  if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
    puts("croft " CROFT_VERSION);
    return EXIT_SUCCESS;
  }
  return run_subcommand(argc - 1, argv + 1);
}

int main(int argc, char **argv) {
  int status = dispatch(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    fail(EXIT_FAILURE, "cannot write to standard output: %s", strerror(errno));
  }
  return status;
}
