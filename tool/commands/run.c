/* croft run: becomes a program, with Croft in charge of its memory. */

#include "commands/command.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/options.h"
#include "support/program.h"

#include <stdio.h>
#include <stdlib.h>

static const char help[] = "Usage: croft run [OPTION...] [--] PROGRAM [ARGUMENT...]\n";

static int run_main(int argc, char **argv) {
  static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
  if (next_option(argc, argv, "+h", options) == 'h') {
    fputs(help, stdout);
    return EXIT_SUCCESS;
  }
  if (optind == argc) {
    usage_error("no program to run");
  }
  char *path = must_find_program(argv[optind]);
  Words environment = environment_inherit();
  environment_preload(&environment, must_locate_library("libcroft.so"));
  child_exec(path, argv + optind, &environment);
}

const Command run_command = {"run", "Run a program on Croft", 10, run_main};
