/* The croft command: picks a subcommand. */

#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const Command *must_find_command(const char *name) {
  const Command *command = command_find(name);
  if (command == NULL) {
    usage_error("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
  }
  return command;
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    help_print(NULL);
    return EXIT_USAGE;
  }
  const char *word = argv[1];
  if (g_str_equal(word, "help") && argc > 2) {
    help_print(must_find_command(argv[2]));
  } else if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, word)) {
    help_print(NULL);
  } else if (g_str_equal(word, "--version") || g_str_equal(word, "-V")) {
    puts("croft " CROFT_VERSION);
  } else if (g_str_equal(word, "__complete")) { /* for croft.bash and croft.zsh */
    complete(argv + 2);
  } else if (g_str_equal(word, "__manual") && argc == 3) { /* for the build */
    help_write_manual(argv[2]);
  } else {
    return command_run(must_find_command(word), argc - 1, argv + 1);
  }
  return EXIT_SUCCESS;
}

/* Where a standard descriptor is closed, no file of the command's may take its number. What holds
 * the place can be neither read nor written, and is closed again in the programs that it starts. */
static void reserve_standard_descriptors(void) {
  int file;
  do {
    file = open("/", O_PATH | O_CLOEXEC);
  } while (file >= 0 && file <= STDERR_FILENO);
  close(file);
}

int main(int argc, char **argv) {
  reserve_standard_descriptors();
  int status = dispatch(argc, argv);
  fputs(ferror(stdout) ? "\n" : "", stdout); /* to learn again what the error was */
  if (fflush(stdout) != 0 || ferror(stdout)) {
    fail(EXIT_FAILURE, "cannot write to standard output: %s", strerror(errno));
  }
  return status;
}
