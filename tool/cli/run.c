/* croft run: becomes a program, with Croft in charge of its memory. */

#include "cli/command.h"
#include "leaks/check.h"
#include "measure/takeover.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/options.h"
#include "symbols/program.h"

#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: croft run [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program with Croft in place of malloc and, if it uses that, of libgc. Its exit\n"
    "status, signals and descriptors are its own, and the programs that it starts use Croft too.\n"
    "\n"
    "Options:\n"
    "  --only malloc|gc    replace only the allocator, or only the collector\n"
    "  --stats             print a summary at exit, and each collection as it happens\n"
    "  --collect           serve malloc from the collector, so that leaked blocks are reused\n"
    "  --collect=only      the same, and ignore free\n"
    "  --check[=1|2|3]     catch double frees, overruns and writes after free; level 2 also "
    "sweeps\n"
    "                      the whole heap as the program goes, and level 3 does so at every call\n"
    "  --partial           with --check: succeed even if some memory cannot be seen\n"
    "  -h, --help          print this help\n"
    "\n"
    "Settings go in the variable CROFT_OPTIONS, such as CROFT_OPTIONS=limit=2G,huge=off.\n";

typedef struct RunOptions {
  Takeover takeover;
  bool stats, check, partial;
  const char *check_level; /* may be NULL */
} RunOptions;

static void choose_takeover(RunOptions *request, Takeover takeover) {
  if (request->takeover != TAKEOVER_BOTH && request->takeover != takeover) {
    usage_error("%s cannot be combined with%s", takeover_options(request->takeover) + 1,
                takeover_options(takeover));
  }
  request->takeover = takeover;
}

static RunOptions read_options(int argc, char **argv) {
  static const struct option options[] = {{"only", required_argument, NULL, 'o'},
                                          {"stats", no_argument, NULL, 's'},
                                          {"collect", optional_argument, NULL, 'c'},
                                          {"check", optional_argument, NULL, 'k'},
                                          {"partial", no_argument, NULL, 'p'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  RunOptions request = {0};
  for (int option; (option = next_option(argc, argv, "+h", options)) != -1;) {
    if (option == 'o') {
      int part = option_choice("--only", optarg, (const char *[]){"malloc", "gc", NULL});
      choose_takeover(&request, part == 0 ? TAKEOVER_MALLOC : TAKEOVER_GC);
    } else if (option == 'c' && optarg != NULL) {
      option_choice("--collect", optarg, (const char *[]){"only", NULL});
      choose_takeover(&request, TAKEOVER_COLLECT_ONLY);
    } else if (option == 'c') {
      choose_takeover(&request, TAKEOVER_COLLECT);
    } else if (option == 's') {
      request.stats = true;
    } else if (option == 'p') {
      request.partial = true;
    } else if (option == 'k') {
      request.check = true;
      request.check_level = optarg;
    } else {
      fputs(help, stdout);
      exit(EXIT_SUCCESS);
    }
  }
  if (request.check && (request.stats || request.takeover != TAKEOVER_BOTH)) {
    usage_error("--check cannot be combined with%s",
                request.stats ? " --stats" : takeover_options(request.takeover));
  }
  if (request.partial && !request.check) {
    usage_error("--partial needs --check");
  }
  return request;
}

static int run_main(int argc, char **argv) {
  RunOptions request = read_options(argc, argv);
  if (optind == argc) {
    usage_error("no program to run");
  }
  char *path = must_find_program(argv[optind]);
  Words environment = environment_inherit();
  if (request.check) {
    check_run(request.check_level, request.partial, path, argv + optind, &environment);
  }
  const char *obstacle = program_preload_obstacle(path);
  if (obstacle != NULL) {
    complain("%s %s, so Croft cannot take effect on it", argv[optind], obstacle);
  }

  if (request.stats) {
    environment_add_croft_option(&environment, "stats=1");
  }
  takeover_apply(request.takeover, path, &environment);
  child_exec(path, argv + optind, &environment);
}

const Command run_command = {"run", "Run a program on Croft", 10, run_main};
