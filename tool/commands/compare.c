/* croft compare: measures the user's program on each allocator and collector. */

#include "commands/command.h"
#include "report/comparison.h"
#include "support/memory.h"
#include "support/options.h"
#include "support/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: croft compare [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program on each allocator, and on each collector if it uses libgc, and says which is\n"
    "best for it. By default: one warm-up, then 15 seconds of rounds, and at least 5 of them.\n"
    "\n"
    "Options:\n"
    "  --input FILE        give each run this file as its standard input\n"
    "  --prepare COMMAND   run this shell command, untimed, before each run\n";

static void check_input(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
    fail(EXIT_USAGE, "cannot read '%s': %s", path, strerror(errno));
  }
  if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
    fail(EXIT_USAGE, "--input needs a file that every run can read afresh, which '%s' is not",
         path);
  }
}

static void check_program(const char *name) {
  if (program_find(name) == NULL && errno == ENOENT && strchr(name, ' ') != NULL) {
    fail(EXIT_USAGE, "cannot run '%s': no such program (give its arguments as separate words)",
         name);
  }
  free(must_find_program(name));
}

static char *describe_command(char *const *argv, const char *input) {
  char *command = shell_join(argv);
  if (input == NULL) {
    return command;
  }
  char *file = shell_quote(input);
  char *redirected = must_format("%s < %s", command, file);
  free(file);
  free(command);
  return redirected;
}

static void enter_all(Trial *trial, Contenders contenders, char *const *argv, bool need_collector) {
  for (size_t i = 0; i < contenders.count; i++) {
    const Contender *contender = &contenders.items[i];
    trial_enter(trial, contender->name, contender, argv)->needs_collector = need_collector;
  }
}

static int compare_main(int argc, char **argv) {
  static const struct option options[] = {{"input", required_argument, NULL, 'i'},
                                          {"prepare", required_argument, NULL, 'p'},
                                          {"help", no_argument, NULL, 'h'},
                                          COMPARISON_OPTIONS,
                                          {0}};
  Comparison comparison = {0};
  const char *input = NULL, *prepare = NULL;
  for (int option; (option = next_option(argc, argv, "+h", options)) != -1;) {
    if (option == 'i') {
      input = optarg;
      check_input(input);
    } else if (option == 'p') {
      prepare = optarg;
    } else if (!comparison_option(&comparison, option, optarg)) {
      comparison_print_help(help);
      return EXIT_SUCCESS;
    }
  }
  if (optind == argc) {
    usage_error("no program to compare on");
  }
  argv += optind;
  check_program(argv[0]);
  outputs_protect(&comparison.outputs, argv[0]);
  outputs_protect(&comparison.outputs, input != NULL ? input : "");

  const char *command = describe_command(argv, input);
  Trial *trial = comparison_add_trial(&comparison, command);
  trial->command = command;
  trial->input = input;
  trial->prepare = prepare;
  if (comparison.with.count > 0) {
    enter_all(trial, contenders_parse(&comparison.with, NULL), argv, false);
  } else {
    enter_all(trial, contenders_installed(), argv, false);
    enter_all(trial, contenders_installed_collectors(), argv, true);
  }
  return comparison_run(&comparison);
}

const Command compare_command = {"compare", "Find the best allocator or collector for a program",
                                 20, compare_main};
